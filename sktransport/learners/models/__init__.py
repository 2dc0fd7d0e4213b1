"""The base learners, each beside the numerics that only it uses."""
