"""The public estimators and their parameters."""
