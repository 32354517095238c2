"""Touches the machine: its files, git, addresses and GPUs."""
