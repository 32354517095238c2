from settings import settings_for


def describe(name, overrides=None):
    settings = settings_for(overrides or {})
    return f"{name}: {settings['retries']} retries, headers {sorted(settings['headers'])}"
