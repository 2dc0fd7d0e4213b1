"""A sparse surface of curves, steps and products."""
