"""The editor of a prior that several parameters share."""

from typing import Any

from kohlab.problem.schema import JointPriorSettings
from kohlab.runs import files
from kohlab_dashboard.parts.form import Block, Field, Form, as_number, as_text, select, split
from kohlab_dashboard.state.session import Session

__all__ = ["joint_prior_fields"]

_KEY = ("joint_prior",)


def joint_prior_fields(session: Session, block: Block) -> list[Any]:
    draft, form = session.draft, Form(session, _KEY, JointPriorSettings)
    runs = {
        f"The posterior of {entry.name}, {entry.title}": ("run", entry.key)
        for entry in session.library.entries()
        if entry.result and entry.result["status"] == "converged"
    }
    tables = {
        f"The table {label}": ("table", table) for label, table in form.table_options().items()
    }
    options = {"None": None, "A mean and a covariance": ("normal", ""), **runs, **tables}

    def choose(source: tuple[str, str] | None) -> None:
        kind, key = source or ("", "")
        names = draft.get((*_KEY, "parameters"))
        if kind == "run":
            run = session.library.find(key)
            path = files.table_path(run.folder, "draws")
            key = session.store.add(path, f"draws of {run.name.replace('/', ' ')}.parquet")
            draft.add_tables([key])
        known = session.store.preview(key).columns if key else draft.names("parameters")
        plain = (
            n for n in draft.names("parameters") if draft.get(("parameters", n, "fixed")) is None
        )
        given = {"parameters": [name for name in names or plain if name in known]}
        session.put(_KEY, source and given | ({"draws": key} if key else {}))
        block.rebuild()

    draws = draft.get((*_KEY, "draws"))
    now = draft.get(_KEY) and (("table", draws) if draws else ("normal", ""))
    menu = select(options, now or None, choose, "Known beforehand")
    fields = [Field(_KEY, menu, explanation="It takes the place of these parameters' own priors.")]
    if now:
        fields.append(
            form.chips("parameters", draft.names("parameters"), value=form.get("parameters") or [])
        )
    if now and not draws:
        fields += [
            form.text(
                "mean",
                "In the order in which they were ticked.",
                parse=_numbers,
                placeholder="1, 2",
            ),
            form.text(
                "covariance",
                "Rows, with semicolons between them.",
                parse=lambda text: (
                    [_numbers(row) for row in text.split(";") if row.strip()] or None
                ),
                placeholder="0.1, 0.02; 0.02, 0.3",
                shown="; ".join(map(as_text, form.get("covariance") or ())),
            ),
        ]
    return fields


def _numbers(text: str) -> list[Any] | None:
    return [as_number(part) for part in split(text)] or None
