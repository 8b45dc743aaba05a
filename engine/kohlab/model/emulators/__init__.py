"""Gaussian process stand-ins for a simulator, behind the one interface of `base.Emulator`."""
