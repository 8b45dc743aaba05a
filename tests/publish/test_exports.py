import csv
import io
import re
import zipfile
from itertools import pairwise

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from matplotlib.figure import Figure as Canvas
from matplotlib.text import Text

import kohlab
from kohlab import limits
from kohlab.figures import catalogue
from kohlab.figures.images import image
from kohlab.problem.archive import pack
from kohlab.publish.archive import pack_run, unpack_run
from kohlab.publish.draws import draws_csv, draws_netcdf
from kohlab.publish.tables import table
from studies import AWKWARD, SAVED, edited, fitted

pytestmark = pytest.mark.filterwarnings("error:Glyph .* missing")


@pytest.fixture
def unsettled(tmp_path):
    run = edited(fitted("map"), tmp_path / "unsettled", status="not_converged", method="mcmc")
    run.rename("=" + AWKWARD)
    return run


# They need a history, or runs that have converged.
ELSEWHERE = ("progress", "robustness", "average")


@pytest.fixture
def canvases(monkeypatch):
    saved, save = [], Canvas.savefig

    def keep(canvas, *arguments, **options):
        saved.append(canvas)
        save(canvas, *arguments, **options)

    monkeypatch.setattr(Canvas, "savefig", keep)
    return saved


def texts(canvas):
    return " ".join(text.get_text() for text in canvas.findobj(Text))


@pytest.mark.parametrize("name", [name for name in catalogue.FIGURES if name not in ELSEWHERE])
def test_every_figure_prints_with_its_warnings(name, unsettled, tmp_path, canvases):
    runs = [unsettled, fitted("chi2")]
    if name == "functions":
        unsettled.derive("curve", "a * T", over={"T": (0, 1)})
    if name in ("emulator", "proposals"):
        flags = {"status": "not_converged", "caveat": "Schematic simulator"}
        runs = [edited(kohlab.Run(SAVED), tmp_path / "emulated", **flags)]
    assert image(kohlab.figure(name, runs), "png", dpi=40).startswith(b"\x89PNG")
    assert "not_converged" in texts(canvases[0])
    assert "Schematic simulator" in texts(canvases[0])


@pytest.mark.parametrize("kind", ["png", "svg", "pdf"])
def test_the_caption_is_in_the_files_description_and_not_in_the_picture(kind, canvases):
    drawn = fitted("map").figure("joint")
    assert "Contours enclose 68%" in drawn.caption and "Confirm it with MCMC" in drawn.caption
    assert b"Confirm it with MCMC" in drawn.export(kind)
    assert "Contours" not in texts(canvases[0]) and "MCMC" not in texts(canvases[0])
    drawn.export(kind, caption=True)
    assert "Contours" in texts(canvases[1]) and "MCMC" in texts(canvases[1])


def test_a_printed_legend_and_ticks_fit(tmp_path, canvases):
    runs = [edited(fitted("map"), tmp_path / str(number)) for number in range(5)]
    for number, run in enumerate(runs):
        run.rename(f"WIDE NAME {number} " * (number + 1))
    image(kohlab.figure("densities", runs), "png", width=2.6, dpi=100)
    canvas = canvases[0]
    legend = canvas.legends[0].get_window_extent()
    assert legend.x0 >= 0 and legend.x1 <= canvas.bbox.x1
    for axes in canvas.axes:
        assert axes.get_window_extent().y1 <= legend.y0
        low, high = axes.get_xlim()
        shown = [text for text in axes.get_xticklabels() if low <= text.get_position()[0] <= high]
        boxes = [text.get_window_extent() for text in shown]
        assert boxes and not any(left.overlaps(right) for left, right in pairwise(boxes))


def test_subscripts_are_typeset_and_dollars_are_not(canvases):
    drawn = fitted("map").figure("joint")
    assert b"<svg" in drawn.export("svg")
    pdf = drawn.export("pdf", width=3.4)
    assert b"/Type3" not in pdf
    assert re.search(rb"/MediaBox \[ 0 0 244\.8 ", pdf)
    axes = canvases[0].axes[0]
    assert axes.get_xlabel() == "g$_{A}$ (" + AWKWARD.replace("$", r"\$") + ")"
    assert axes.get_ylabel() == "g₀′ (MeV fm³)"
    assert drawn._repr_png_().startswith(b"\x89PNG")


def test_an_area_is_printed_in_its_runs_colour(canvases):
    from matplotlib.colors import to_hex

    drawn = fitted("map").figure("densities", parameters=["a"])
    drawn.export("svg")
    assert to_hex(canvases[0].axes[0].collections[-1].get_facecolor()[0]).upper() == (
        drawn.view.colour
    )


def test_tables_keep_their_warnings_and_their_text(unsettled):
    made = table("parameters", [unsettled, fitted("chi2")])
    rows = list(csv.DictReader(io.StringIO(made.csv())))
    assert rows[0]["run"] == "'=" + AWKWARD
    assert [row["status"] for row in rows] == ["not_converged"] * 2 + ["converged"] * 2
    assert {row["caveat"] for row in rows} == {"Schematic simulator"}
    assert float(rows[0]["mean"]) == unsettled.parameters.loc["a", "mean"]
    latex = made.latex()
    assert latex.isascii()
    assert r"not\_converged" in latex
    assert "Schematic simulator" in latex
    assert r"\bad" not in latex
    mean, sd = map(float, re.search(r"\$(\S+) \\pm (\S+)\$", latex).groups())
    assert (mean, sd) == pytest.approx(tuple(unsettled.parameters.iloc[0, :2]), abs=0.06 * sd)


def test_draws_are_whole_in_both_formats(unsettled):
    saved = unsettled.posterior()["posterior"]["b"].to_numpy()
    frame = pd.read_csv(io.StringIO(draws_csv(unsettled)))
    assert frame["b"].to_numpy() == pytest.approx(saved.ravel(), rel=1e-14)
    assert set(frame["status"]) == {"not_converged"}
    with xr.open_datatree(io.BytesIO(draws_netcdf(unsettled)), engine="h5netcdf") as tree:
        assert (tree["posterior"]["b"].to_numpy() == saved).all()
        assert tree.attrs["status"] == "not_converged"


def test_a_run_travels_without_what_else_lies_in_its_folder(tmp_path):
    run = edited(kohlab.Run(SAVED), tmp_path / "mine")
    (run.folder / "private.txt").write_text("a draft")
    data = pack_run(run)
    assert "private.txt" not in zipfile.ZipFile(io.BytesIO(data)).namelist()
    copy, inputs = unpack_run(data, tmp_path / "theirs"), pd.DataFrame({"x": [0.3]})
    assert copy.summary() == run.summary()
    pd.testing.assert_frame_equal(copy.predict(inputs), run.predict(inputs))
    with pytest.raises(kohlab.InputError, match="never overwritten"):
        unpack_run(data, copy.folder)


def _borrow_an_array(folder):
    (folder.parent / "other.bin").write_bytes(np.arange(4.0).tobytes())
    with h5py.File(folder / "posterior.nc", "a") as file:
        file.create_dataset("extra", (4,), float, external=str(folder.parent / "other.bin"))


def _declare_a_vast_array(folder):
    with h5py.File(folder / "posterior.nc", "a") as file:
        file.create_dataset("extra", (limits.MAX_UNPACKED_BYTES,), float, chunks=(1024,))


def _drop_a_prediction(folder):
    path = folder / "results" / "predictions.parquet"
    pd.read_parquet(path).iloc[1:].to_parquet(path)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: (folder / "run.json").unlink(), "not a run"),
        (lambda folder: (folder / "summary.json").write_text("{}"), "summary.json"),
        (lambda folder: (folder / "posterior.nc").write_text("?"), "posterior.nc"),
        (lambda folder: (folder / "results" / "draws.parquet").write_text("?"), "draws.parquet"),
        (lambda folder: (folder / "results" / "draws.parquet").unlink(), "no table of draws"),
        (lambda folder: next((folder / "tables").iterdir()).write_text("Z\n1"), "has changed"),
        (_borrow_an_array, "refers to other files"),
        (_declare_a_vast_array, "limit"),
        (_drop_a_prediction, "not those of its problem"),
    ],
)
def test_a_faulty_archive_is_refused_and_leaves_nothing(damage, message, unsettled, tmp_path):
    damage(unsettled.folder)
    with pytest.raises(kohlab.InputError, match=message) as refusal:
        unpack_run(pack(unsettled.folder), tmp_path / "received" / "run")
    assert str(tmp_path) not in str(refusal.value)
    assert not list((tmp_path / "received").iterdir())
