"""A tab's dropped files: reading them, saying what became of each, asking, and undoing."""

from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import param

from kohlab.errors import InputError
from kohlab.phrases import listed
from kohlab_dashboard.state import unloading
from kohlab_dashboard.state.draft import TABLE_ROLES, Draft
from kohlab_dashboard.state.placing import Placing, Way
from kohlab_dashboard.state.store import TableStore, name_of

if TYPE_CHECKING:
    from kohlab_dashboard.state.session import Session

__all__ = ["Drops", "Report"]


@dataclass(frozen=True)
class Report:
    headline: str = ""
    files: Sequence[tuple[str, str]] = ()  # each one's name, and what became of it
    faults: Sequence[str] = ()
    ways: Sequence[str] = ()  # the answers to a question, or what could be done instead
    undoable: bool = False


@dataclass
class _Last:
    """What it takes to undo the last drop, or to place its tables another way."""

    before: Draft
    after: Draft
    observable: str
    tables: list[str] = field(default_factory=list)


class Drops(param.Parameterized):
    report: Any = param.Parameter(None, doc="The Report of the last drop into this set-up")

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._last: _Last | None = None
        self._arriving = 0
        self._afterwards: Callable[[], None] | None = None

    def expect(self) -> None:
        """Files have begun to arrive, and `receive` will follow."""
        self._arriving += 1

    def hold_up(self, fit: Callable[[], None]) -> bool:
        """Whether a fit must wait, so as not to take the tables that a drop is about to replace."""
        session = self._session
        if self._arriving:
            self._afterwards = fit
        elif waiting := session.draft.waiting:
            notice = f"First say what to do with {listed(map(name_of, waiting), 3)}."
            session.param.update(view="data", notice=notice)
        return bool(self._arriving or session.draft.waiting)

    def receive(self, files: Mapping[str, Path], faults: Sequence[str] = ()) -> None:
        """Take files, given by their names in the browser, and delete them afterwards."""
        session = self._session

        def take(dropped: unloading.Dropped) -> None:
            self._arriving = max(0, self._arriving - 1)
            dropped.faults[:0] = faults
            self._take(dropped)
            if not self._arriving and (fit := self._afterwards):
                self._afterwards = None
                if not dropped.faults:
                    fit()

        def failed(error: InputError) -> None:
            take(unloading.Dropped(faults=[str(error)]))

        session.background.run(
            lambda: unloading.unload(files, session.store, session.library), take, failed
        )

    def reset(self) -> None:
        """Another set-up is on show. It may have a question that was never answered."""
        self._last, self.report = None, None
        if self._session.draft.waiting:
            self._ask([])

    def choose(self, label: str) -> None:
        session, last = self._session, self._last
        if session.draft.waiting:
            last = _Last(session.draft, session.draft, session.observable, session.draft.waiting)
        if last is None:
            return
        placing = Placing(last.before, last.tables, last.observable, session.store)
        ways = [*filter(None, [placing.clear]), *placing.ways]
        if way := next((way for way in ways if way.label == label), None):
            self._keep_later_edits()
            self._place(last.before, last.tables, way, [], [])

    def undo(self) -> None:
        session = self._session
        draft = session.draft if session.draft.waiting else self._last and self._last.before
        if draft:
            self._keep_later_edits()
            draft.waiting = []
            self._open(draft)
            self.report = Report("The drop was undone.")

    def _take(self, dropped: unloading.Dropped) -> None:
        session, before = self._session, self._session.draft
        tables, faults = dropped.tables, dropped.faults
        if dropped.runs and not (dropped.problem or tables):
            session.open_run(dropped.runs[-1])
            session.notice = "\n".join(faults)
            return
        session.param.update(view="data", notice="")
        if dropped.problem:
            self._open_problem(dropped.problem, tables, faults)
        elif not tables:
            self.report = Report(faults=faults)
            if before.waiting:
                self._ask(faults)
        elif (placing := Placing(before, tables, session.observable, session.store)).clear:
            faults += [f"{name_of(t)} was left out." for t in before.waiting if t not in tables]
            self._place(before, tables, placing.clear, placing.ways, faults)
        else:
            names = {*map(name_of, tables)}
            before.waiting = [t for t in before.waiting if name_of(t) not in names] + tables
            session.changed()
            self._ask(faults)
        if dropped.runs:
            session.notice = "The run in this drop has joined the list on the Runs page."

    def _open_problem(self, problem: Draft, tables: list[str], faults: list[str]) -> None:
        session, before = self._session, self._session.draft
        # Its tables may have been dropped just before it.
        earlier = before.tables if before.origin == "guess" else []
        earlier = [*earlier, *(self._last.tables if self._last else []), *before.waiting]
        problem.replace_tables(
            unloading.awaited(problem, earlier) | unloading.awaited(problem, tables)
        )
        own = set(problem.tables)
        headline = f"Opened “{problem.title}”. {self._kept(before)}"
        if others := [table for table in tables if table not in own]:
            placing = Placing(problem, others, problem.names("observables")[0], session.store)
            problem = placing.correct(problem)
        files = [(name_of(t), _use_of(t, problem, None, session.store)) for t in problem.tables]
        self._finish(before, problem, [], Report(headline, files, faults, undoable=True))

    def _place(
        self, before: Draft, tables: list[str], way: Way, others: list[Way], faults: list[str]
    ) -> None:
        store, edited = self._session.store, deepcopy(before)
        edited.waiting = []
        after = way.place(edited)
        if after.id != before.id:
            headline = f"Started a new problem. {self._kept(before)}"
        elif set(after.names("observables")) - set(before.names("observables")):
            headline = "The columns are guessed, so check them."
        else:
            headline = "Every setting is as it was."
        earlier = before if after.id == before.id else None
        unused_first = sorted(tables, key=after.used_tables().__contains__)
        files = [(name_of(table), _use_of(table, after, earlier, store)) for table in unused_first]
        report = Report(headline, files, faults, [way.label for way in others], undoable=True)
        self._finish(before, after, tables, report)

    def _finish(self, before: Draft, after: Draft, tables: list[str], report: Report) -> None:
        session, observable = self._session, self._session.observable
        before.waiting = []
        self._open(after)
        if added := [n for n in after.names("observables") if n not in before.names("observables")]:
            session.observable = added[0]
        self._last = _Last(deepcopy(before), deepcopy(after), observable, tables)
        self.report = report

    def _open(self, draft: Draft) -> None:
        session = self._session
        if draft.id == session.draft.id:
            draft.run, draft.fitted = session.draft.run, session.draft.fitted
        elif session.saved:
            session.save()
        session.notice = ""
        session.open(draft)

    def _ask(self, faults: list[str]) -> None:
        session, waiting = self._session, self._session.draft.waiting
        placing = Placing(session.draft, waiting, session.observable, session.store)
        ways = [way.label for way in (*filter(None, [placing.clear]), *placing.ways)]
        question = f"What should be done with {listed(map(name_of, waiting), 4)}?"
        self.report = Report(question, (), faults, ways, undoable=True)

    def _keep_later_edits(self) -> None:
        """Going back on a drop must not cost what was set since."""
        draft, last = self._session.draft, self._last
        if last and draft.id == last.before.id and draft.settings != last.after.settings:
            draft.copy().save(self._session.workers.home)

    def _kept(self, before: Draft) -> str:
        worth_keeping = self._session.saved and before.names("observables")
        return f"“{before.title}” stays under Recent set-ups." if worth_keeping else ""


def _use_of(table: str, after: Draft, before: Draft | None, store: TableStore) -> str:
    places = [place for place, other in after.table_places() if other == table]
    if fault := store.preview(table).fault:
        return fault
    if not places:
        return "Not used. It is in the menus."
    observable, role, *dataset = places[0]
    use = f"{TABLE_ROLES[role].lower()} of {observable}"
    use += ", for one data set" * len(dataset)
    old = dict(before.table_places()).get(places[0]) if before else None
    if old is None or store.preview(old).fault:
        return f"The {use}."
    if old.partition("/")[0] == table.partition("/")[0]:
        return f"The same as the {use} already here."
    was, now = store.preview(old), store.preview(table)
    text = f"Replaces {name_of(old)} as the {use}: {now.rows:,} rows, from {was.rows:,}."
    if lost := [column for column in was.columns if column not in now.columns]:
        text += f" It lacks {listed(lost)}."
    if gained := [column for column in now.columns if column not in was.columns]:
        text += f" New, and given no role: {listed(gained)}."
    return text
