"""Choosing the design points at which to run a simulator."""

from kohlab.planning.next_points import next_design
from kohlab.planning.space_filling import first_design

__all__ = ["first_design", "next_design"]
