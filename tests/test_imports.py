"""Imports run one way: tables → problem → model → inference → runs → analysis → figures → page."""

import ast
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
ENGINE = ROOT / "engine" / "kohlab"


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module


def importers(folder, *packages):
    return {
        path.relative_to(folder).as_posix()
        for path in folder.rglob("*.py")
        for module in imports(path)
        if any(f"{module}.".startswith(f"{package}.") for package in packages)
    }


def test_the_engine_knows_no_panel():
    assert importers(ENGINE, "panel", "kohlab_dashboard") == set()


def test_inference_knows_no_calibration():
    modules = {module for path in (ENGINE / "inference").glob("*.py") for module in imports(path)}
    own = {m for m in modules if m.startswith("kohlab") and not m.startswith("kohlab.inference")}
    assert own == {"kohlab.arrays", "kohlab.errors", "kohlab.parallel"}


def test_only_figures_and_their_export_plot():
    plotting = importers(ENGINE, "holoviews", "bokeh", "matplotlib")
    assert plotting and {path.split("/")[0] for path in plotting} <= {"figures", "publish"}


def test_tensorflow_has_two_homes():
    homes = importers(ENGINE, "tensorflow", "tensorflow_probability")
    assert homes == {"inference/backend.py", "model/direct.py"}


def test_imports_run_one_way_between_all_packages():
    """Also those inside functions. `__init__` only gathers the public names."""
    needs = {}
    for path in set(ENGINE.rglob("*.py")) - {ENGINE / "__init__.py"}:
        package = path.relative_to(ENGINE).parts[0].removesuffix(".py")
        used = {name.split(".")[1] for name in imports(path) if name.startswith("kohlab.")}
        needs.setdefault(package, set()).update(used - {package})
    order = list(TopologicalSorter(needs).static_order())  # or CycleError, which names the circle
    assert order.index("model") < order.index("analysis") < order.index("figures")


@pytest.mark.parametrize("layer", ["tables", "problem", "data", "model"])
def test_lower_layers_know_nothing_of_results(layer):
    upper = ("runs", "fitting", "analysis", "figures", "publish", "cli", "sweep", "workers")
    assert importers(ENGINE / layer, *(f"kohlab.{name}" for name in upper)) == set()


def test_the_server_does_not_load_tensorflow():
    code = "import sys, kohlab_dashboard.app; sys.exit('tensorflow' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
