def discounted(price, percent):
    """Return the price with a percentage taken off."""
    return price + price * percent / 100
