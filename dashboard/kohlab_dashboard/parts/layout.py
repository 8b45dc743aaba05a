"""Boxes and text. Users' words reach HTML only through `Markup.format`, which escapes them."""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

import panel as pn
from markupsafe import Markup

from kohlab.figures.symbols import with_subscripts
from kohlab.untyped import Untyped

__all__ = [
    "bar",
    "bullets",
    "button",
    "card",
    "chip",
    "column",
    "empty",
    "heading",
    "headline",
    "hint",
    "html",
    "menu",
    "page",
    "row",
    "table",
    "typeset",
    "write",
]

_DESIGN_WIDTH = 1100  # the narrowest screen, in pixels, on which cards have their full width
WIDE: Untyped = {"sizing_mode": "stretch_width", "margin": 0}


def _sized(width: int | None, fill: bool, height: int | None = None) -> Untyped:
    if width:
        return {"width": width, "sizing_mode": "stretch_height" if fill else None, "margin": 0}
    mode = "stretch_both" if fill else "stretch_width"
    # A flex item would otherwise refuse to be smaller than its content, and never scroll.
    styles = {"min-width": "0", "min-height": "0"} if fill else {"min-width": "0"}
    return {"sizing_mode": mode, "height": height, "margin": 0, "styles": styles}


def column(
    *items: Any,
    width: int | None = None,
    height: int | None = None,
    fill: bool = False,
    classes: str = "stack",
) -> pn.Column:
    return pn.Column(*items, css_classes=classes.split(), **_sized(width, fill, height))


def row(
    *items: Any, height: int | None = None, fill: bool = False, classes: str = "stack"
) -> pn.Row:
    return pn.Row(*items, css_classes=classes.split(), **_sized(None, fill, height))


def bar(*items: Any) -> pn.Row:
    """A line of headings and small controls, which wraps where they would not fit."""
    for item in items:
        item.align = "center"
        if isinstance(item, pn.pane.HTML):
            item.css_classes = [*item.css_classes, "in-bar"]
    return row(*items, classes="bar wraps")


def card(*items: Any, width: int | None = None, classes: str = "scrolls") -> pn.Column:
    box = column(*items, width=width, fill=True, classes=f"card {classes}")
    if width:  # on a narrower screen it keeps its share, and leaves the plots theirs
        box.styles = {"max-width": f"{100 * width / _DESIGN_WIDTH:.1f}vw"}
    return box


def page(*items: Any) -> pn.Row:
    return row(*items, fill=True, classes="page")


def html(content: Markup | str = "", *, fill: bool = False, classes: str = "") -> pn.pane.HTML:
    pane = pn.pane.HTML(disable_math=True, css_classes=classes.split(), **_sized(None, fill))
    write(pane, content)
    return pane


def write(pane: pn.pane.HTML, content: Markup | str) -> None:
    """Show markup, or any other string as text. An empty pane takes no room."""
    pane.param.update(object=str(Markup.escape(content)), visible=bool(content))


def typeset(text: str, symbols: Collection[str]) -> Markup:
    """The text, escaped, with the subscripts of its `symbols` lowered."""
    return Markup(with_subscripts(text, symbols, Markup.escape, Markup("<sub>{}</sub>").format))


def headline(title: str, aside: str = "") -> Markup:
    return Markup("<h2><span>{}</span> <small>{}</small></h2>").format(title, aside)


def heading(title: str, aside: str = "") -> pn.pane.HTML:
    return html(headline(title, aside))


def hint(text: str) -> Markup:
    return Markup('<p class="hint">{}</p>').format(text) if text else Markup()


def chip(text: str | None, tone: str = "") -> Markup:
    markup = Markup('<span class="chip {0}" title="{1}">{1}</span>')
    return markup.format(tone, text) if text else Markup()


def bullets(lines: Iterable[str]) -> Markup:
    items = Markup().join(Markup("<li>{}</li>").format(line) for line in lines)
    return Markup("<ul>{}</ul>").format(items) if items else Markup()


def empty(title: str, text: str) -> Markup:
    top = Markup("<h3>{}</h3>").format(title) if title else ""
    return Markup('<div class="empty">{}<p>{}</p></div>').format(top, text)


def table(header: Sequence[Any], rows: Iterable[Sequence[Any]]) -> Markup:
    def line(cell: str, values: Sequence[Any]) -> Markup:
        return Markup("<tr>{}</tr>").format(Markup().join(map(Markup(cell).format, values)))

    body = Markup().join(line("<td>{}</td>", values) for values in rows)
    return Markup("<table>{}{}</table>").format(line("<th>{}</th>", header), body)


def button(label: str, action: Callable[[], Any], **options: Any) -> pn.widgets.Button:
    return pn.widgets.Button(label=label, on_click=lambda _: action(), margin=0, **options)


def menu(**options: Any) -> pn.widgets.Select:
    """As wide as its longest option, at any size of type."""
    return pn.widgets.Select(width=None, margin=0, css_classes=["menu"], **options)
