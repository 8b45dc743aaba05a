"""The engine speaks of the problem file's keys. Here its messages are put in the page's words."""

import re
from collections.abc import Iterable

from kohlab.errors import Complaint
from kohlab.methods import CLASSICAL
from kohlab.phrases import listed
from kohlab_dashboard.parts.labels import label_of, place_of
from kohlab_dashboard.views import choices

__all__ = ["beside_its_control", "in_page_words", "on_their_own"]

_PHRASES = {
    "Remove `error`": "Untick the errors",
    "remove `error`": "untick the errors",
    "Take that out of `error`": "Untick that under Errors",
    "Remove it from `inputs`": "Untick it under Inputs",
    "list it in `categorical`": "tick it under `categorical`",
    "`where` keeps": "the filter keeps",
    "in `where`": "in the filter",
    "pick one value with `where`": "pick one value with the filter",
    'below. Use "auto"': "below. Choose Automatic",
    "Give simulation_error": "Give the `simulation_error`",
    "check matrix_rows": "check `matrix_rows`",
    "max_seconds": "time limit",
    'Set matrix_rows = "design" or "points"': "Choose which",
    'Use "auto", "dense" or "sparse"': "Choose Automatic, Dense or Sparse",
    listed(CLASSICAL): listed(choices.METHODS[method][0] for method in CLASSICAL),
}
_SETTING = re.compile(r'(?:(set|Use) )?(\w+) = "(\w+)"')
_PRIOR_WORD = re.compile(r'(?<![\w"])(?:truncated|log|half)_(?:normal|uniform|mean|sd)(?![\w"])')


def in_page_words(text: str) -> str:
    for phrase, own in _PHRASES.items():
        text = text.replace(phrase, own)
    text = _PRIOR_WORD.sub(lambda word: word[0].replace("_", " "), _SETTING.sub(_choice, text))
    return re.sub(r"`(\w+)`", lambda key: f"“{label_of(key[1])}”", text)


def beside_its_control(complaint: Complaint) -> str:
    text = _without_key(complaint)
    return text if text == in_page_words(complaint.message) else text[:1].upper() + text[1:]


def on_their_own(complaints: Iterable[Complaint]) -> str:
    """Away from their controls, each says which control it is about."""
    lines = []
    for complaint in complaints:
        place, text = place_of(complaint.key), _without_key(complaint)
        said = not place or text.startswith((f"{place[0]} ", f"{place[0]}:"))
        lines.append(text if said else f"{', '.join(place)}: {text}")
    return "\n".join(lines)


def _without_key(complaint: Complaint) -> str:
    text = complaint.message
    if len(complaint.key) > 1:
        text = text.removeprefix(".".join(complaint.key)).lstrip(": ")
    return in_page_words(text)


def _choice(setting: re.Match[str]) -> str:
    verb, key, value = setting.groups()
    if value not in choices.CHOICES.get(key, {}):
        return setting[0]
    label, chosen = label_of(key), choices.CHOICES[key][value][0]
    if verb:
        return f"{'Set' if verb == 'Use' else verb} “{label}” to {chosen}"
    return f"“{label}” at {chosen}"
