"""Doubly robust transport and observational effects, as scikit-learn estimators."""
