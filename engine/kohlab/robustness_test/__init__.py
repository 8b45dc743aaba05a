"""The robustness test: a run under other models, other priors and fewer data."""
