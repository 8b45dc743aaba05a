"""A table as LaTeX that fits the page and needs no package, in `article` and in REVTeX.

A table that is too long or too wide is continued in further parts under the same number.
"""

import math
import re
from collections.abc import Collection, Iterator, Sequence

from kohlab.phrases import as_sentences
from kohlab.publish.latex_text import escaped
from kohlab.runs.text import Grid, filled

__all__ = ["as_latex"]

Row = Sequence[str]

# In ems and lines: the least that `article` at 10 to 12 pt and REVTeX's layouts offer. A table
# that is wider than a column is set in smaller type.
_COLUMN, _PAGE, _LINES = 24.0, 38.5, 34
_GAP = 1.0  # between columns
_WIDEST_CELLS, _WIDEST_HEADING = (14.0, 9.5, 7.0), 7.5  # longer text is wrapped
_CAPTION_CHARACTERS = 50  # in a line of one column
_LONGEST_CAPTION = 12  # lines; more cautions than that follow the table as text
_TALL = 12  # rows; a taller part may not fit beneath the floats that wait for a page

_ACROSS_THE_PAGE = [
    r"\ifdefined\widetext\begin{widetext}\def\after@table{\end{widetext}}",
    r"\else\if@twocolumn\onecolumn\let\after@table\twocolumn\fi\fi",
]
_NUMBER = r"-?\d[\d.]*(?:e[+-]?\d+)?"
_QUANTITY = re.compile(
    rf"(?<![\w.-])(?P<sign>[<>] )?(?P<value>{_NUMBER})"
    rf"(?: ± (?P<sd>{_NUMBER})| \+(?P<up>{_NUMBER}) -(?P<down>{_NUMBER}))?(?![\w.%-])"
)
_WORDS_OF_QUOTES = re.compile(r"(?:[ :()]|\d+%|or|to|fixed|several|peaks|at its bound)*")


def as_latex(grid: Grid, caption: str, warnings: Sequence[str], symbols: Collection[str]) -> str:
    header, *rows = filled(grid) or [tuple(grid.header)]
    sentences = as_sentences([caption, *warnings])
    after: list[str] = []
    if _caption_lines(" ".join(sentences)) > _LONGEST_CAPTION:
        sentences, after = [sentences[0], "Read the cautions that follow the table."], sentences[1:]
    first = " ".join(sentences)
    later = "Continued." + " The same cautions apply." * bool(warnings)
    widths = _widths(list(zip(header, *rows, strict=True)))
    wide = sum(widths) + _GAP * len(widths) > _COLUMN
    parts = []
    for columns in _side_by_side(widths, grid.keys):
        own = [widths[column] for column in columns]
        top, *body = ([row[column] for column in columns] for row in (header, *rows))
        room = _LINES - _height(top, own) - _caption_lines(first)
        parts += [_tabular(top, page, own, symbols) for page in _pages(body, own, room)]
    size = r"\footnotesize" * wide + r"\setlength{\tabcolsep}{0.5em}"
    captions = [escaped(first, symbols), *[later] * len(parts)]
    bodies = [
        [r"\centering", rf"\caption{{{caption}}}", size, *part]
        for caption, part in zip(captions, parts, strict=False)
    ]
    lines = _in_parts(bodies, wide) if bodies[1:] else _floating(bodies[0], wide)
    if bodies[1:] and len(rows) > _TALL:
        lines.insert(0, r"\ifdefined\widetext\else\clearpage\fi")
    lines += [rf"\par\noindent {escaped(text, symbols)}\par" for text in after]
    return "\n".join(lines) + "\n"


def _floating(body: list[str], wide: bool) -> list[str]:
    kind = "table*" if wide else "table"
    return [rf"\begin{{{kind}}}", *body, rf"\end{{{kind}}}"]


def _in_parts(bodies: Sequence[list[str]], wide: bool) -> list[str]:
    """In the running text, since a long row of floats gets stuck, in REVTeX above all."""
    lines = [r"\par\begingroup\makeatletter\let\after@table\relax", *_ACROSS_THE_PAGE * wide]
    for count, body in enumerate(bodies):
        lines += [
            r"\par\medskip\noindent\begin{minipage}{\linewidth}",
            r"\def\@captype{table}\def\baselinestretch{1}\small",
            *[r"\addtocounter{table}{-1}"] * (count > 0),
            *body,
            r"\end{minipage}",
        ]
    return [*lines, r"\par\medskip\after@table\endgroup"]


def _tabular(
    header: Row, rows: Sequence[Row], widths: Sequence[float], symbols: Collection[str]
) -> list[str]:
    def line(cells: Row) -> str:
        text = " & ".join(
            _boxed(cell, width, symbols, left=place == 0)
            for place, (cell, width) in enumerate(zip(cells, widths, strict=True))
        )
        # After \\, a bracket or a star would be read as an argument.
        return ("{}" if text.lstrip().startswith(("[", "*")) else "") + text + r" \\"

    return [
        rf"\begin{{tabular}}{{l{'c' * (len(header) - 1)}}}",
        *(r"\hline", line(header), r"\hline", *map(line, rows), r"\hline"),
        r"\end{tabular}",
    ]


def _side_by_side(widths: Sequence[float], keys: int) -> Iterator[list[int]]:
    """Groups of columns that fit the page. Each repeats the `keys` columns that name a row."""
    group = names = list(range(min(keys, len(widths))))
    for column in range(keys, len(widths)):
        if group != names and sum(widths[each] + _GAP for each in (*group, column)) > _PAGE:
            yield group
            group = names
        group = [*group, column]
    yield group


def _pages(rows: Sequence[Row], widths: Sequence[float], room: int) -> Iterator[list[Row]]:
    page: list[Row] = []
    for row in rows:
        if page and sum(_height(each, widths) for each in (*page, row)) > room:
            yield page
            page = []
        page.append(row)
    yield page


def _width(text: str) -> float:
    """In ems of Computer Modern, and rather too much than too little."""
    kinds = ((" .,:;()[]'ijlt", 0.36), ("0123456789aceosz", 0.51), ("±<>", 1.0), ("MWmw…", 1.0))
    total = 0.0
    for character in text:
        other = 0.8 if character.isupper() or not character.isalpha() else 0.6
        total += next((width for kind, width in kinds if character in kind), other)
        total += 4.0 * escaped(character).startswith("{[U+") if not character.isascii() else 0
    return total + 2.0 * len(re.findall(r"\de[+-]?\d", text))  # for "×10"


def _widths(columns: Sequence[Row]) -> list[float]:
    """Text is wrapped more tightly if that keeps all the columns on one page."""
    whole = [_column_width(*column) for column in columns]
    numeric = [all(_quantities(cell) is not None for cell in column[1:]) for column in columns]
    for most in _WIDEST_CELLS:
        widths = [own if kept else min(own, most) for own, kept in zip(whole, numeric, strict=True)]
        if sum(widths) + _GAP * len(widths) <= _PAGE:
            return widths
    return whole


def _column_width(heading: str, *cells: str) -> float:
    folded = max([_width(heading) / 2, *map(_width, heading.split())])
    return min(max(min(folded, _WIDEST_HEADING), *map(_width, cells), 1.0), _WIDEST_CELLS[0])


def _height(row: Row, widths: Sequence[float]) -> int:
    """In lines. Wrapped ones are about two thirds full."""
    shares = (_width(cell) / width for cell, width in zip(row, widths, strict=True))
    return max(1 if share <= 1 else math.ceil(1.5 * share) for share in shares)


def _caption_lines(text: str) -> int:
    return math.ceil(len(text) / _CAPTION_CHARACTERS)


def _boxed(text: str, width: float, symbols: Collection[str], *, left: bool) -> str:
    if _width(text) <= width:
        return _quantities(text) or escaped(text, symbols)
    words = (_breakable(word, width, symbols) for word in text.split())
    content = _quantities(text) or " ".join(words)
    ragged = "raggedright" if left else "centering"
    return rf"\parbox[t]{{{width:.1f}em}}{{\{ragged} {content}\strut}}"


def _breakable(word: str, width: float, symbols: Collection[str]) -> str:
    """A word wider than its column may break after punctuation or, failing that, anywhere."""
    if _width(word) <= width:
        return escaped(word, symbols)
    pieces = re.split(r"(?<=[._/,-])", word)
    if max(map(_width, pieces)) > width:
        pieces = re.findall(r".[\u0300-\u036f\u20d7]*", word)  # a mark stays with its letter
    return r"\allowbreak{}".join(map(escaped, pieces))


def _quantities(text: str) -> str | None:
    """A number or a quote, with its numbers as mathematics. None for any other text."""
    text = text.replace("−", "-")
    if not _WORDS_OF_QUOTES.fullmatch(_QUANTITY.sub("", text)):
        return None
    return _QUANTITY.sub(_mathematics, text).replace("%", r"\%")


def _mathematics(found: re.Match[str]) -> str:
    def number(part: str) -> str:
        digits, _, exponent = found[part].partition("e")
        return digits + (rf"\times10^{{{int(exponent)}}}" if exponent else "")

    text = (found["sign"] or "") + number("value")
    if found["sd"]:
        text += rf" \pm {number('sd')}"
    elif found["up"]:
        text += rf"{{}}^{{+{number('up')}}}_{{-{number('down')}}}"
    return f"${text}$"
