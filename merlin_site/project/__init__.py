"""Lays out a benchmark repository, edits its configuration, and checks that it is sound."""
