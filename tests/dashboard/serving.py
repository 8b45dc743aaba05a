"""A real `panel serve dashboard` on loopback, and a page to drive it with."""

import os
import re
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import expect

from kohlab.run import Run

ROOT = Path(__file__).parents[2]
FIT_TIMEOUT = 150_000  # ms, generous because other tests may share the machine
PRESS_MS = 120
expect.set_options(timeout=30_000)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def serve(home, *arguments, port=None, module=None, cwd=ROOT, **variables):
    """Yield the server's process, with its `port` and the path of its `log`."""
    port = port or free_port()
    command = module or ["panel", "serve", "dashboard", "--address", "127.0.0.1"]
    if not module:
        command += ["--allow-websocket-origin", f"localhost:{port}"]
    log = Path(home) / f"server-{port}.log"
    with log.open("w") as output:
        process = subprocess.Popen(
            [sys.executable, "-m", *command, "--port", str(port), *arguments],
            cwd=cwd,
            env=os.environ | {"KOHLAB_HOME": str(home), "KOHLAB_WORKERS": "1"} | variables,
            stdout=output,
            stderr=output,
        )
    process.port, process.log = port, log
    try:
        while True:
            assert process.poll() is None, log.read_text()
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.05)
        yield process
    finally:
        process.kill()
        process.wait()


class Dashboard:
    """What a user does on the page. It records script errors and requests to other hosts."""

    def __init__(self, page, url, password=None):
        self.page, self.faults = page, []
        origin = "/".join(url.split("/")[:3])
        page.on("pageerror", lambda error: self.faults.append(str(error)))
        page.on("request", lambda request: self._note_outside(request.url, origin))
        page.set_default_timeout(30_000)
        page.goto(url)
        if password:
            page.locator("[name=username]").fill("physicist")
            page.locator("[name=password]").fill(password)
            page.keyboard.press("Enter")
        expect(self.button("2 Model")).to_be_visible(timeout=60_000)

    def _note_outside(self, url, origin):
        if not url.startswith((origin, "data:", "blob:")):
            self.faults.append(f"request to {url}")

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def press(self, control, times=1):
        """As a hand does: held down for a moment, and again at that spot whatever is there now."""
        control.hover()
        for _ in range(times):
            self.page.mouse.down()
            self.page.wait_for_timeout(PRESS_MS)
            self.page.mouse.up()
            self.page.wait_for_timeout(PRESS_MS)

    def go(self, name):
        self.page.locator(".nav").get_by_role("button", name=name).click()
        view = "fit" if name == "Result" else name.lower()
        expect(self.page).to_have_url(re.compile(f"view={view}"))

    def run(self, home):
        """The run in the page's address."""
        expect(self.page).to_have_url(re.compile("run="))
        return Run(home / re.search(r"run=([\w-]+)", self.page.url)[1])

    def listed(self, key):
        return self.page.locator(".runs tr").filter(has=self.page.locator(f'[data-key="{key}"]'))

    def unfold(self, title):
        self.page.get_by_role("button", name=f"▸ {title}").click()

    def field(self, name):
        return self.page.locator(f".field-{name}").locator("visible=true")

    def type(self, name, text, index=0):
        box = self.field(name).nth(index).locator("input")
        box.fill(text)
        box.press("Enter")

    def choose(self, name, label, index=0):
        self.field(name).nth(index).locator("select").select_option(label=label)

    def method(self, label):
        self.page.locator(".method select").select_option(label=label)

    def drop(self, *paths):
        self.page.locator(".uploader:visible input[type=file]").set_input_files(paths)

    def shows(self, text, timeout=30_000):
        found = self.page.get_by_text(text).locator("visible=true").first
        expect(found).to_be_visible(timeout=timeout)

    def reaches(self, state):
        status = self.page.locator(f".status[data-state={state}], .status[data-state=failed]")
        expect(status).to_be_visible(timeout=FIT_TIMEOUT)
        expect(status).to_have_attribute("data-state", state, timeout=1000)

    def plot(self, name):
        """The id, the axes and a digest of the data of the first plot with this name."""
        return self.page.evaluate(
            """name => {
              const view = [...Bokeh.index.all_views()].find(v => v.frame && v.model.name == name)
              const plot = view?.model
              if (!plot) return null
              const sources = plot.renderers.filter(r => r.glyph && r.glyph.type != "Segment")
                .map(r => r.data_source)
              const ys = sources.flatMap(s => Array.from(s.data.y ?? [])).filter(Number.isFinite)
              return {id: plot.id, range: [plot.x_range.start, plot.x_range.end],
                      label: plot.below[0]?.axis_label, height: view.frame.bbox.height,
                      colour: plot.renderers.at(-1).glyph?.line_color?.value,
                      points: ys.length, sum: ys.reduce((a, b) => a + b, 0)}
            }""",
            name,
        )

    def topic(self, title):
        self.page.locator(".topics:visible").get_by_role("button", name=title).click()

    def download(self, label, place=0):
        with self.page.expect_download(timeout=FIT_TIMEOUT) as download:
            self.button(label).nth(place).click()
        return Path(download.value.path()).read_bytes()

    def save(self, name, kind):
        """By keyboard, with the buttons in the corner of the first plot with this name."""
        buttons = self.page.locator(f".plot.{name}:visible .save").first
        button = buttons.get_by_role("button", name=kind)
        button.focus()
        expect(buttons).to_have_css("opacity", "1")
        with self.page.expect_download(timeout=FIT_TIMEOUT) as download:
            self.page.keyboard.press("Enter")
        expect(button).not_to_have_class(re.compile("active"))
        return Path(download.value.path()).read_bytes()

    def layers(self, name):
        """What each layer of the first plot with this name shows, once there is such a plot."""
        script = """name => [...Bokeh.index.all_views()].map(view => view.model)
          .find(m => m.toolbar && m.name == name)?.renderers.filter(r => r.glyph)
          .map(({glyph, data_source: {data, selected}}) => ({
            kind: glyph.type, colour: glyph.line_color?.value?.toUpperCase?.(),
            x: Array.from(data.x ?? data.xs?.flat(3).flatMap(x => x.length ? [...x] : x) ?? []),
            y: Array.from(data.y ?? []), value: Array.from(data.value ?? []),
            selected: [...selected.indices].map(i => data.name[i])}))"""
        return self.until(lambda: self.page.evaluate(script, name), 90)

    def fills(self, name):
        """The red, green and blue with which each square of a chart is painted, by its name."""
        return self.page.evaluate(
            """name => {
              const {glyph: {fill_color}, data_source: {data}} = [...Bokeh.index.all_views()]
                .map(view => view.model).find(m => m.toolbar && m.name == name)
                .renderers.find(r => r.glyph?.fill_color?.transform)
              const rgba = fill_color.transform.rgba_mapper.v_compute(data[fill_color.field])
              return Object.fromEntries(
                [...data.name].map((name, i) => [name, [...rgba.slice(4 * i, 4 * i + 3)]]))
            }""",
            name,
        )

    def drag(self, name, *corners):
        """Across the plot with this name, between two points given in its own units."""
        start, end = self.page.evaluate(
            """([name, corners]) => {
              const view = [...Bokeh.index.all_views()].find(v => v.frame && v.model.name == name)
              const box = view.el.getBoundingClientRect(), {x_scale, y_scale} = view.frame
              return corners.map(([x, y]) =>
                [box.x + x_scale.compute(x), box.y + y_scale.compute(y)])
            }""",
            [name, corners],
        )
        self.page.mouse.move(*start)
        self.page.mouse.down()
        self.page.mouse.move(*end, steps=4)
        self.page.mouse.up()

    def until(self, condition, seconds=FIT_TIMEOUT / 1000):
        deadline = time.monotonic() + seconds
        while not (result := condition()):
            assert time.monotonic() < deadline, "the page never got there"
            self.page.wait_for_timeout(100)
        return result
