"""Pipelines and searches around an estimator."""
