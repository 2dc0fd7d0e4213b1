"""Whether to believe an estimate: overlap, balance and the fit of the nuisance models."""
