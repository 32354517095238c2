"""Holds a test's conversation and grades it, during a run or later."""
