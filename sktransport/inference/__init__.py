"""From nuisance values to arm means, their variance and the result."""
