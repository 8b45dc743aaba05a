"""Paragraphs and tables as plain text or as HTML. In both, users' text stays text."""

import html
import textwrap
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from rich.cells import cell_len

__all__ = ["Block", "Bullets", "Grid", "as_html", "as_text", "filled", "printable"]


@dataclass(frozen=True)
class Grid:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    keys: int = 1  # how many of the first columns name a row


@dataclass(frozen=True)
class Bullets:
    heading: str
    items: Sequence[str] = ()
    level: str | None = None  # a verdict's


Block = Grid | Bullets


def printable(text: str) -> str:
    """With whatever a terminal would obey, except line ends, written out as an escape."""
    return "".join(
        ascii(c)[1:-1] if c != "\n" and unicodedata.category(c) in ("Cc", "Cf", "Cs") else c
        for c in text
    )


def as_text(blocks: Iterable[Block], width: int = 100) -> str:
    return "\n\n".join(
        _aligned(block) if isinstance(block, Grid) else _wrapped(block, width) for block in blocks
    )


def as_html(blocks: Iterable[Block]) -> str:
    def tagged(tag: str, texts: Iterable[str]) -> str:
        return "".join(f"<{tag}>{html.escape(text)}</{tag}>" for text in texts)

    parts = []
    for block in blocks:
        if isinstance(block, Grid):
            rows = "".join(f"<tr>{tagged('td', row)}</tr>" for row in filled(block)[1:])
            head = f"<thead><tr>{tagged('th', filled(block)[0])}</tr></thead>"
            parts.append(f"<table>{head}<tbody>{rows}</tbody></table>")
        else:
            parts.append(f"<p>{tagged('b', [block.heading])}</p>")
            parts += [f"<ul>{tagged('li', block.items)}</ul>"] if block.items else []
    # The classes keep a notebook from reading dollar signs as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def filled(grid: Grid) -> list[tuple[str, ...]]:
    """The header and rows, without the columns that are empty."""
    columns = zip(grid.header, *grid.rows, strict=True)
    return list(zip(*(column for column in columns if any(column[1:])), strict=True))


def _aligned(grid: Grid) -> str:
    rows = [[printable(cell).replace("\n", " ") for cell in row] for row in filled(grid)]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        numbers = [gap + cell for gap, cell in zip(gaps[1:], row[1:], strict=True)]
        lines.append("  ".join([row[0] + gaps[0], *numbers]).rstrip())
    return "\n".join(lines)


def _wrapped(bullets: Bullets, width: int) -> str:
    def fill(text: str, first: str) -> str:
        return textwrap.fill(
            printable(text),
            width,
            initial_indent=first,
            subsequent_indent=" " * len(first),
            break_long_words=False,
            break_on_hyphens=False,
        )

    return "\n".join([fill(bullets.heading, ""), *(fill(item, "- ") for item in bullets.items)])
