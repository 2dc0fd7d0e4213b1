"""The numerics that several models share."""
