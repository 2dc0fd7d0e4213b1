"""The one path: ``fit.py``, then ``estimate.py``."""
