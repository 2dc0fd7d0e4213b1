"""Simulations of censored outcomes and of treatments over time."""
