"""The mathematics of ``docs/methods.md``: weights, rules and variance."""
