"""The description of a calibration, and its file."""
