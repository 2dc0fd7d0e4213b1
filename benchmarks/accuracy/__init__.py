"""Bias, error and coverage in simulations: ``python -m benchmarks.accuracy``."""
