"""Makes suites from work that the user already has. Each source has a module, and `draft.py` writes the suite."""
