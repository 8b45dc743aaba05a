"""What a user does on the page, without a browser."""

import pickle
from concurrent.futures import Future
from pathlib import Path
from pkgutil import resolve_name
from types import SimpleNamespace

import panel as pn

from kohlab.errors import InputError
from kohlab.sweep.service import Workers
from kohlab_dashboard.parts.form import Field
from kohlab_dashboard.parts.uploader import Uploader
from kohlab_dashboard.views.shell import Shell


class Idle(Workers):
    """Makes runs that nothing fits, and answers questions in this process."""

    def __init__(self, home):
        self.home, self._scheduler = home, None
        self.questions = SimpleNamespace(submit=self._answer)
        self.fits = SimpleNamespace(idle=False)
        self.queued = []

    def resume(self, run, owner):
        self.queued.append(run.name)

    def progress(self, run):
        return run.progress()

    def _answer(self, owner, function, *arguments):
        future = Future()
        try:
            future.set_result(resolve_name(function)(*pickle.loads(pickle.dumps(arguments))))
        except InputError as error:
            future.set_exception(error)
        return future


def send(uploader, *files):
    """Send paths or (name, text) pairs through the drop zone, in two chunks each."""
    for file in files:
        name, data = (file.name, file.read_bytes()) if isinstance(file, Path) else file
        data = data.encode() if isinstance(data, str) else data
        for offset, part in ((0, data[:9]), (9, data[9:])):
            uploader._handle_msg({"name": name, "size": len(data), "offset": offset, "data": part})


def finish(uploader):
    uploader._handle_msg("end")


def drop(session, *files):
    send(uploader := Uploader(session), *files)
    finish(uploader)
    return session.drops.report


def unfold_everything(session, views=("data", "model")):
    shell = Shell(session)
    fields = []
    for view in views:
        session.view = view
        while folded := [b for b in shell.panel.select(pn.widgets.Button) if b.label[0] == "▸"]:
            folded[0].clicks += 1
        fields += shell.panel.select(Field)
    return shell, fields


def control(shell, *key):
    field = next(field for field in shell.panel.select(Field) if field.key == key)
    return field.select(pn.widgets.Widget)[0]


def faults(shell):
    """What stands beside each field that is complained of, by its key."""
    notes = {field.key: field._note.object for field in shell.panel.select(Field)}
    return {key: note for key, note in notes.items() if 'class="fault"' in note}


def press(shell, label):
    (found,) = (b for b in shell.panel.select(pn.widgets.Button) if b.label == label and b.visible)
    found.clicks += 1


def text_of(shell):
    return " ".join(pane.object for pane in shell.panel.select(pn.pane.HTML) if pane.visible)
