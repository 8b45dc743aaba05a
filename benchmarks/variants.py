"""Every variant of every example that has a posterior, by the default method."""

import tempfile
from pathlib import Path

from benchmarks.study import Record, run_study, show

import kohlab

EXAMPLES = "logistic", "ball-drop", "liquid-drop", "beta-decay"


def measure(example: str, variant: str) -> Record:
    settings = {
        "scheme": "integrated" if variant[0] == "I" else "modular",
        "discrepancy": "none" if variant[1:] else "gp",
    }
    with tempfile.TemporaryDirectory() as folder:
        summary = kohlab.fit(example, Path(folder, "run"), **settings).summary()
    figures = summary["diagnostics"]
    found = {"log_evidence": figures["log_evidence"], "unrepaired": figures["loo_unreliable"]}
    return {"status": summary["status"], "seconds": summary["seconds"]} | found


def main() -> None:
    # A formula has no scheme to vary.
    cells = [
        (e, v) for e in EXAMPLES for v in ("M", "M−δ", "I", "I−δ")[: 2 if e == "liquid-drop" else 4]
    ]
    show(run_study("variants", cells, measure, __doc__))


if __name__ == "__main__":
    main()
