"""The mathematics of the built-in learners, on many fits at once. It knows only arrays."""
