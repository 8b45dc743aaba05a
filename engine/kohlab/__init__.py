"""Bayesian calibration of computer models."""
