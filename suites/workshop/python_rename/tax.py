RATE = 0.2


def calc(amount):
    return round(amount * RATE, 2)
