"""The tuo-wu example."""
