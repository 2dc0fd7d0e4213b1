"""Additive penalised splines."""
