"""Any text as LaTeX that pdfLaTeX compiles with no package."""

import re
import unicodedata
from collections.abc import Collection
from itertools import groupby

from pylatexenc.latexencode import UnicodeToLatexEncoder

from kohlab.figures.symbols import with_subscripts
from kohlab.runs.text import printable

__all__ = ["escaped"]

_ENCODER = UnicodeToLatexEncoder(unknown_char_policy="keep", unknown_char_warning=False)
# What the encoder gives without a package, besides ASCII. Much else would need one.
_ENCODED = frozenset(
    "ΑΒΓΔΕΖΗΘΙΚΛΜΝΞΟΠΡΣΤΥΦΧΨΩαβγδεζηθικλμνξοπρςστυφχψωϑϕϖϱϵ"
    "¡¿£€§©®°¶·¼½¾×÷ÆæŒœØøŁłßı‐–—‘’“”†‡•…‰℃Åℏℓ℘ℵ"
    "←↑→↓↔↦⇌⇐⇒⇔∀∂∃∆∇∈∉∏∑∓∗∘√∝∞∠∥∧∨∩∪∫∮∼≃≅≈≠≡≤≥≪≫⊂⊃⊆⊇⊕⊖⊗⊙⊥⋅⋆⋯⟨⟩△▽○"
)
_MATHEMATICS = {
    "′": "{}'",
    "″": "{}''",
    "−": "-",
    "±": r"\pm",
    "µ": r"\mu",
    "|": "|",
    "☉": r"\odot",
    "⨀": r"\odot",
    "♁": r"\oplus",
    "★": r"\star",
    "ħ": r"\hbar",
    "≲": r"\stackrel{<}{\scriptstyle\sim}",
    "≳": r"\stackrel{>}{\scriptstyle\sim}",
}
# For each combining mark: its command on a Latin letter, if there is one, and in mathematics.
_ACCENTS = {
    "\u0300": ("`", "grave"),
    "\u0301": ("'", "acute"),
    "\u0302": ("^", "hat"),
    "\u0303": ("~", "tilde"),
    "\u0304": ("=", "bar"),
    "\u0305": ("=", "overline"),
    "\u0306": ("u", "breve"),
    "\u0307": (".", "dot"),
    "\u0308": ('"', "ddot"),
    "\u030a": ("r", "mathring"),
    "\u030b": ("H", "ddot"),
    "\u030c": ("v", "check"),
    "\u0327": ("c", "underline"),
    "\u0338": ("", "not"),
    "\u20d7": ("", "vec"),
}
_SCRIPTS = {"<sub>": "textsubscript", "<super>": "textsuperscript"}
_ACCENTED = re.compile(f"(.)([{''.join(_ACCENTS)}]*)", re.DOTALL)


def escaped(text: str, symbols: Collection[str] = ()) -> str:
    """A character that LaTeX cannot set, such as a Chinese one, is given by its code point."""
    text = printable(" ".join(text.split()))
    return with_subscripts(text, symbols, _plain, lambda sub: rf"\textsubscript{{{_plain(sub)}}}")


def _plain(text: str) -> str:
    pieces = []
    for script, group in groupby(text, lambda c: unicodedata.decomposition(c).partition(" ")[0]):
        characters = "".join(group)
        if script in _SCRIPTS:
            command = _SCRIPTS[script]
            pieces.append(rf"\{command}{{{_plain(unicodedata.normalize('NFKC', characters))}}}")
        else:
            pieces += [_accented(*pair) for pair in _ACCENTED.findall(characters)]
    return "".join(pieces)


def _accented(base: str, marks: str) -> str:
    if base in _MATHEMATICS:
        text = rf"\ensuremath{{{_MATHEMATICS[base]}}}"
    elif base.isascii() or base in _ENCODED:
        text = _ENCODER.unicode_to_latex(base)
    elif (parts := unicodedata.normalize("NFKD", base)) != base:
        return _plain(parts + marks)
    else:
        text = f"{{[U+{ord(base):04X}]}}"
    for mark in marks:
        on_letter, mathematical = _ACCENTS[mark]
        if on_letter and text.isalpha():
            letter = rf"\{text}" if text in "ij" else text  # without its dot
            text = rf"\{on_letter}{{{letter}}}"
        else:
            boxed = text if text.startswith(r"\ensuremath") else rf"\mbox{{{text}}}"
            text = rf"\ensuremath{{\{mathematical}{{{boxed}}}}}"
    return text
