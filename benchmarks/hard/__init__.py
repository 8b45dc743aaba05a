"""Hard posteriors with independent answers."""
