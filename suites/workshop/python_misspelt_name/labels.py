def label(number, name):
    """Return a shelf label, such as "007 ADA"."""
    return f"{number:03} {name.uper()}"
