"""The public estimators, and the one path that they share."""
