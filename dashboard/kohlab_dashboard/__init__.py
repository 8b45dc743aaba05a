"""The calibration dashboard: state, views and styles."""
