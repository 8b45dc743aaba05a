"""Closure fits of ordinary deterministic simulators, through their emulators."""
