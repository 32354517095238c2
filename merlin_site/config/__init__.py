"""Reads `fledge.toml` and other files of settings."""
