"""Says which model is better: comparisons, ranks, trials and each role's advice."""
