"""The logistic example."""
