"""Each page's Python and `kohlab` commands are run in order, in an empty folder."""

import re
import shlex
from pathlib import Path

import pytest

from kohlab.cli import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"(?P<before>[^\n]*)\n+```(?P<language>\w*)\n(?P<code>.*?)```", re.DOTALL)


def steps(page):
    """Servers and installers are left to the dashboard's and the installation's tests."""
    for block in BLOCK.finditer(page.read_text(encoding="utf-8")):
        if block["before"].startswith("<!-- not run"):
            continue
        if block["language"] == "python":
            yield "python", block["code"]
        elif named := re.fullmatch(r"Save this as `(.*)`:", block["before"]):
            yield named[1], block["code"]
        elif block["language"] == "sh":
            commands = (
                shlex.split(line, comments=True)
                for line in block["code"].replace("\\\n", "").splitlines()
            )
            yield from (("sh", w) for w in commands if w[:1] == ["kohlab"] and w[1] != "serve")


@pytest.mark.parametrize("page", [p for p in PAGES if any(steps(p))], ids=lambda page: page.name)
def test_the_page_runs(page, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    names = {}
    for kind, step in steps(page):
        if kind == "python":
            exec(step, names)
        elif kind == "sh":
            words, target = (step[:-2], step[-1]) if ">" in step else (step, None)
            capfd.readouterr()
            with pytest.raises(SystemExit) as ending:
                app(words[1:])
            printed = capfd.readouterr()
            assert not ending.value.code, printed.err
            if target:
                Path(target).write_text(printed.out, encoding="utf-8")
        else:
            Path(kind).write_text(step, encoding="utf-8")
    if page.name == "tutorial.md":
        careful, trusting = (names[run].parameters.loc["rate"] for run in ("careful", "trusting"))
        assert abs(careful["mean"] - 0.11) < 2 * careful["sd"]
        assert trusting["mean"] < 0.11 - 3 * trusting["sd"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
