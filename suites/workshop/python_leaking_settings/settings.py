DEFAULTS = {"retries": 3, "headers": {"Accept": "application/json"}}


def settings_for(overrides):
    """Return the defaults with a job's overrides. Its headers are added to the default ones."""
    settings = DEFAULTS
    for key, value in overrides.items():
        if key == "headers":
            settings["headers"].update(value)
        else:
            settings[key] = value
    return settings
