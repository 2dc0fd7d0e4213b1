"""Cross-fit the outcome, treatment, missingness and density-ratio models."""
