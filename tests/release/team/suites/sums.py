def make(rng, level):
    return {"a": rng.randrange(10**6), "b": rng.randrange(100)}
