"""Bayesian calibration of computer models.

>>> run = kohlab.fit("beta-decay")
>>> run.summary()["parameters"]
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from kohlab.errors import FitError, InputError

if TYPE_CHECKING:
    from kohlab.analysis.averaging import average
    from kohlab.api import fit, resume
    from kohlab.closure_test.running import closure
    from kohlab.figures.catalogue import figure
    from kohlab.in_memory import Model
    from kohlab.planning.measurements import measure_next
    from kohlab.problem.file import load_problem, save_problem
    from kohlab.problem.schema import Observable, Parameter, Problem
    from kohlab.publish.reporting import report
    from kohlab.robustness_test.running import robustness
    from kohlab.run import Run

__all__ = [
    "FitError",
    "InputError",
    "Model",
    "Observable",
    "Parameter",
    "Problem",
    "Run",
    "average",
    "closure",
    "figure",
    "fit",
    "load_problem",
    "measure_next",
    "report",
    "resume",
    "robustness",
    "save_problem",
]

# A sampler holds one of TensorFlow's threads while a TensorFlow simulator waits for another, and
# by default there is one for each core. This must be set before the user's code starts TensorFlow.
os.environ.setdefault("TF_NUM_INTEROP_THREADS", str(8 + (os.process_cpu_count() or 1)))

# Apple's Accelerate takes no limit once it is loaded, and our threads would each start its own.
os.environ.setdefault("VECLIB_MAXIMUM_THREADS", "1")

# Imported on first use, so that `kohlab --help` need not load the numerical libraries.
_HOMES = {
    "analysis.averaging": ("average",),
    "planning.measurements": ("measure_next",),
    "api": ("fit", "resume"),
    "closure_test.running": ("closure",),
    "in_memory": ("Model",),
    "problem.file": ("load_problem", "save_problem"),
    "problem.schema": ("Observable", "Parameter", "Problem"),
    "figures.catalogue": ("figure",),
    "publish.reporting": ("report",),
    "robustness_test.running": ("robustness",),
    "run": ("Run",),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"kohlab.{module}"), name)
    raise AttributeError(f"module 'kohlab' has no attribute {name!r}")
