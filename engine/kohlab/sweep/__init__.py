"""Many fits of one problem, on this machine or on a cluster, and their comparison."""

from kohlab.sweep.comparison import Comparison
from kohlab.sweep.executors import Cluster
from kohlab.sweep.grid import all_variants, variants
from kohlab.sweep.running import run_sweep

__all__ = ["Cluster", "Comparison", "all_variants", "run_sweep", "variants"]
