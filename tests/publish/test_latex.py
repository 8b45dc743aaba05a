"""Exported tables are compiled, as a journal would."""

import os
import re
import shutil
import subprocess

import pytest

from kohlab.publish.latex import as_latex
from kohlab.publish.latex_text import escaped
from kohlab.publish.tables import TABLES, table
from kohlab.runs.text import Grid
from studies import AWKWARD, fitted

CLASSES = {
    "article": "{article}",
    "large article": "[12pt]{article}",
    "two columns": "[twocolumn]{article}",
    "Physical Review": "[aps,prc,twocolumn]{revtex4-2}",
    "preprint": "[aps,prc,preprint]{revtex4-2}",
}
QUOTES = ["7.59 ± 0.53", "7.43 +0.62 −0.31", "< 8.66 (95%)", "1.2e-7 (68%: 3.1e-9 to 4.5e-6)"]
QUOTES += ["-1.2422 ± 0.0093 (38%) or 1.2420 ± 0.0093 (62%)", "9.81 (fixed)"]
SYMBOLS = ["ν̄_e", "x̂", "M_☉", "p⃗", "ħω", "Ångström", "质量", "Жук", "≲"]


@pytest.fixture
def compiled(tmp_path):
    """Gives the text of each page, and fails on an error or on anything outside the margins."""
    if not (shutil.which("pdflatex") and shutil.which("pdftotext")):
        reason = "LaTeX or Poppler is not installed"
        pytest.fail(reason) if os.environ.get("CI") else pytest.skip(reason)

    def run(body, kind="{article}"):
        document = rf"\documentclass{kind}\begin{{document}}Text. {body}"
        (tmp_path / "paper.tex").write_text(document + r"\end{document}", encoding="ascii")
        options = {"cwd": tmp_path, "capture_output": True, "text": True, "errors": "replace"}
        done = subprocess.run(["pdflatex", "-interaction=nonstopmode", "paper"], **options)
        assert done.returncode == 0, done.stdout[-2000:]
        log = (tmp_path / "paper.log").read_text(errors="replace")
        assert re.findall(r"Overfull.*|.*too large.*|Missing character.*|.*is stuck.*", log) == []
        return subprocess.run(["pdftotext", "paper.pdf", "-"], **options).stdout.split("\f")

    return run


@pytest.mark.parametrize("kind", CLASSES.values(), ids=CLASSES)
def test_long_and_wide_tables_stay_on_the_page(compiled, kind):
    long = Grid(["point", "value"], [[f"row{row}x", QUOTES[row % 6]] for row in range(613)])
    names = [f"Beta decay, integrated, WITH discrepancy, run{run}x" for run in range(12)]
    wide = Grid(["parameter", *names], [[symbol, *QUOTES * 2] for symbol in SYMBOLS])
    setting = "observables.half_life.hyperpriors.discrepancy_length.log_mean"
    wordy = Grid(["setting", "one", "two"], [[setting, "a*x^2+" * 30, AWKWARD * 5]] * 4)
    cautions = [f"caution{number}x, " + "which goes on " * 9 for number in range(30)]
    body = as_latex(long, "Long", cautions[:2], []) + as_latex(wide, "Wide", cautions, SYMBOLS)
    body += as_latex(Grid(["p", *"abc"], [["p", *QUOTES[3:]]] * 100), "Long and wide", [], [])
    body += as_latex(wordy, "Wordy", [], [])
    body += "".join(table(name, [fitted("map"), fitted("chi2")]).latex() for name in TABLES)
    text = " ".join(compiled(body, kind))
    for word, count in (("row", 613), ("run", 12), ("caution", 30)):
        assert set(re.findall(rf"{word}(\d+)x", text)) == set(map(str, range(count)))
    numbers = set(re.findall(r"(?:Table|TABLE) (\w+)[.:]", text))
    assert len(numbers) == 4 + len(TABLES)  # a continued table keeps its number


def test_every_character_compiles(compiled):
    blocks = ((32, 0x530), (0x1D00, 0x2C00), (0x4E00, 0x4E05), (0x1D400, 0x1D420))
    characters = [chr(code) for block in blocks for code in range(*block)]
    characters += [base + mark for base in "xiνΓ☉1é质%" for mark in "\u0302\u0304\u0307\u20d7"]
    assert len(compiled("\\par\n".join(map(escaped, characters)))) > 1


@pytest.mark.parametrize(
    ("text", "latex"),
    [
        ("g_A and half_life", r"g\textsubscript{A} and half\_life"),
        ("θ₁₂′", r"\ensuremath{\theta}\textsubscript{12}\ensuremath{{}'}"),
        ("ν̄_e", r"\ensuremath{\bar{\ensuremath{\nu}}}\textsubscript{e}"),
        ("x̂", r"\^{x}"),
        ("M_☉", r"M\textsubscript{\ensuremath{\odot}}"),
    ],
)
def test_symbols_are_typeset(text, latex):
    assert escaped(text, {"g_A", *SYMBOLS}) == latex


@pytest.mark.parametrize(
    ("cell", "latex"),
    [
        ("-1.5e-07 ± 2e-08", r"$-1.5\times10^{-7} \pm 2\times10^{-8}$"),
        ("7.43 +0.62 −0.31", r"$7.43{}^{+0.62}_{-0.31}$"),
        ("< 8.66 (95%)", r"$< 8.66$ (95\%)"),
        ("Sn-132", "Sn-132"),
    ],
)
def test_quotes_are_mathematics(cell, latex):
    assert rf"{{}}[a] & {latex} \\" in as_latex(Grid(["p", "v"], [["[a]", cell]]), "T", [], [])
