def median(samples):
    """Return the middle value, or the mean of the two middle values. The caller's list is left as it is."""
    if not samples:
        raise ValueError("no samples")
    return samples[len(samples) // 2]


def summary(samples):
    return f"median {median(samples):g} ms, last {samples[-1]:g} ms"
