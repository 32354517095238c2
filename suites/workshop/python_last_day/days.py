def days_between(first, last):
    """List the days from the first to the last."""
    return list(range(first, last))
