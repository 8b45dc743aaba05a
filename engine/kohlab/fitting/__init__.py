"""Running a fit: from a queued run folder to a finished one."""

from kohlab.fitting.execution import execute, warm_up

__all__ = ["execute", "warm_up"]
