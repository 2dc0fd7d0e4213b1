"""Simulations of particular analyses, each with its own designs and table."""
