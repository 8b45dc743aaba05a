"""A table as LaTeX that pdfLaTeX compiles with no package."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from itertools import groupby

from pylatexenc.latexencode import UnicodeToLatexEncoder

from kohlab.publish.symbols import with_subscripts
from kohlab.runs.text import Grid, filled, printable

__all__ = ["as_latex", "escaped"]

_ENCODER = UnicodeToLatexEncoder(unknown_char_policy="keep", unknown_char_warning=False)
# What the encoder lacks, or gives in a form that needs a package.
_MATHEMATICS = {"′": "{}'", "″": "{}''", "−": "-", "±": r"\pm", "µ": r"\mu", "|": "|"}
_SCRIPTS = {"<sub>": "textsubscript", "<super>": "textsuperscript"}
_NUMBER = re.compile(r"(-?[\d.]+)(?:e([+-]?\d+))?")


def as_latex(grid: Grid, caption: str, warnings: Sequence[str], symbols: Collection[str]) -> str:
    header, *rows = filled(grid) or [tuple(grid.header)]

    def line(cells: Sequence[str]) -> str:
        # After \\, a bracket or a star would be read as an argument.
        text = " & ".join(_cell(cell, symbols) for cell in cells)
        return ("{}" if text.lstrip().startswith(("[", "*")) else "") + text + r" \\"

    sentences = " ".join(text.rstrip(".") + "." for text in (caption, *warnings))
    lines = [
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{escaped(sentences, symbols)}}}",
        rf"\begin{{tabular}}{{l{'c' * (len(header) - 1)}}}",
        *(r"\hline", line(header), r"\hline", *map(line, rows), r"\hline"),
        r"\end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def escaped(text: str, symbols: Collection[str] = ()) -> str:
    text = printable(" ".join(text.split()))
    return with_subscripts(text, symbols, _plain, lambda sub: rf"\textsubscript{{{_plain(sub)}}}")


def _cell(text: str, symbols: Collection[str]) -> str:
    numbers = [_NUMBER.fullmatch(part) for part in text.replace("−", "-").split(" ± ")]
    if not all(numbers):
        return escaped(text, symbols)
    parts = (n[1] + (rf"\times10^{{{int(n[2])}}}" if n[2] else "") for n in numbers if n)
    return "$" + r" \pm ".join(parts) + "$"


def _plain(text: str) -> str:
    pieces = []
    for script, group in groupby(text, lambda c: unicodedata.decomposition(c).partition(" ")[0]):
        characters = "".join(group)
        if script in _SCRIPTS:
            command = _SCRIPTS[script]
            pieces.append(rf"\{command}{{{_plain(unicodedata.normalize('NFKC', characters))}}}")
        else:
            pieces += [
                rf"\ensuremath{{{_MATHEMATICS[c]}}}"
                if c in _MATHEMATICS
                else _ENCODER.unicode_to_latex(c)
                for c in characters
            ]
    return "".join(pieces)
