"""A module for each format of dataset. Each turns a file into numbered rows."""
