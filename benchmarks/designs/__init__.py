"""Simulation designs. Each is a function from a numpy Generator to a Sample."""
