"""Writes for people: units, escaping, the terminal and progress."""
