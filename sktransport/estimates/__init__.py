"""Single estimates with their intervals: ours, published ones, and comparisons of the two."""
