"""Installs, starts and stops model servers."""
