"""Using the viewer and the HTML report as a person does. SCREENSHOTS names a folder to save pictures in."""

import contextlib
import json
import os
import re
import subprocess
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from kit.browser import browser_page
from kit.build import command
from kit.process import clean_env
from kit.traces import rangemark

_UNITS = {"ns": 1, "µs": 1e3, "ms": 1e6, "s": 1e9}
_LANE_HEIGHT, _PADDING = 18, 3


@contextlib.contextmanager
def serving(*argv, **env):
    """Yields a server's first line of output."""
    argv = [str(word) for word in argv]
    with subprocess.Popen(argv, env=clean_env(**env), stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.kill()


@contextlib.contextmanager
def opened(kind="view", *flags):
    """./trace in the `view` or in a `report`. It must load nothing from elsewhere, and raise no error."""
    with browser_page() as page, contextlib.ExitStack() as stack:
        page.set_default_timeout(60_000)
        if kind == "view":
            url = stack.enter_context(serving(command(), "view", "trace", "--no-open", *flags))
        else:
            rangemark("report", "trace", "-o", "report.html", *flags)
            url = Path("report.html").absolute().as_uri()
        requests, problems = [], []
        page.on("request", lambda request: requests.append(request.url))
        for trouble in "pageerror", "dialog", "console":
            page.on(trouble, lambda problem: problems.append(str(problem)))
        page.goto(url)
        yield Screen(page)
        assert not problems and not page.locator("img").count() and page.is_hidden("#error")
        assert all(request.startswith(url) for request in requests)


def nanoseconds(text):
    """The first time in a text."""
    number, unit = re.search(r"([\d.,]+) (ns|µs|ms|s)\b", text).groups()
    return float(number.replace(",", "")) * _UNITS[unit]


def shows(text, ns):
    """Whether a text has this time, to three digits."""
    return abs(nanoseconds(text) - ns) <= 0.0051 * ns


def start_of_trace():
    """What the pages count time from, on the event table's clock."""
    found = rangemark("report", "trace", "--slowest", "*", "--top", 1, "--format", "json")
    call = json.loads(found.stdout)["calls"][0]
    return call["start_ns"] - call["at_ns"]


class Screen:
    """Its times are the pages'."""

    def __init__(self, page):
        self.page = page
        self.settle()

    def settle(self):
        """Waits until every question has its answer, and the address has been written."""
        self.page.wait_for_selector("#loading", state="hidden")
        for _ in range(2):
            self.page.wait_for_selector("[aria-busy=true]", state="detached")
            self.page.evaluate("new Promise((wake) => setTimeout(wake, 130))")

    def layout(self):
        return self.page.evaluate("""async () => {
            const data = document.getElementById('data');
            if (data) return JSON.parse(data.textContent).timeline.layout;
            const headers = { 'Content-Type': 'application/json' };
            return (await fetch('layout', { method: 'POST', headers, body: 'null' })).json();
        }""")

    def address(self):
        return dict(parse_qsl(urlsplit(self.page.evaluate("location.href")).fragment))

    def window(self):
        """The times at the left and right edge."""
        if "from" in (address := self.address()):
            return int(address["from"]), int(address["to"])
        layout = self.layout()
        return layout["first_view"], layout["end"]

    def go(self, **address):
        self.page.evaluate("(state) => { location.hash = new URLSearchParams(state); }", address)
        self.settle()

    def label(self, title):
        return self.page.locator(".label", has_text=title).first

    def x(self, ns):
        (start, end), canvas = self.window(), self.page.locator(".lanes").bounding_box()
        return canvas["x"] + canvas["width"] * (ns - start) / (end - start)

    def point(self, track, lane, ns):
        label = self.page.locator(".label:not(.process)", has_text=track).first
        return self.x(ns), label.bounding_box()["y"] + _PADDING + _LANE_HEIGHT * (lane + 0.5)

    def click(self, *place):
        self.page.mouse.click(*self.point(*place))
        self.settle()
        return self.facts()

    def hover(self, *place):
        self.page.mouse.move(*self.point(*place))
        return self.page.locator(".tooltip:visible").all_inner_texts()

    def drag(self, start, end):
        self.page.mouse.move(*start)
        self.page.mouse.down()
        self.page.mouse.move(*end, steps=3)
        self.page.mouse.up()
        self.settle()

    def select_stretch(self, start_ns, end_ns):
        y = self.page.locator(".ruler").bounding_box()["y"] + 10
        self.drag((self.x(start_ns), y), (self.x(end_ns), y))
        return [int(ns) for ns in self.address()["stretch"].split("_")]

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
            self.settle()

    def pixels(self, x, y, width=1, height=1):
        """The colours of a part of the timeline, row by row."""
        script = """(canvas, [x, y, width, height]) => {
            const { left, top } = canvas.getBoundingClientRect();
            const copy = new OffscreenCanvas(width, height).getContext('2d');
            copy.drawImage(canvas, Math.round(left - x), Math.round(top - y));
            return [...copy.getImageData(0, 0, width, height).data];
        }"""
        data = self.page.eval_on_selector(".lanes", script, [x, y, int(width), int(height)])
        return [tuple(data[at : at + 4]) for at in range(0, len(data), 4)]

    def facts(self, panel="#event"):
        """What a panel says, with its heading as `name`."""
        found = self.page.eval_on_selector_all(
            f"{panel} dt", "terms => terms.map((term) => [term.textContent, term.nextSibling.textContent])"
        )
        return dict(found) | {"name": "".join(self.page.locator(f"{panel} h3").all_text_contents())}

    def table(self, kind="range"):
        """Its rows by name, in order, each by heading."""
        headings, *rows = self.page.eval_on_selector_all(
            f"[data-kind={kind}] tr",
            "rows => rows.map((row) => [...row.cells].map((cell) => cell.textContent))",
        )
        return {row[0]: dict(zip(headings, row, strict=True)) for row in rows}

    def row(self, name, kind="range"):
        return self.page.locator(f"[data-kind={kind}] tbody tr").filter(
            has=self.page.get_by_text(name, exact=True)
        )

    def flame_boxes(self, name):
        return self.page.locator("#flame button").filter(has=self.page.get_by_text(name, exact=True))

    def focused(self):
        return self.page.evaluate("document.activeElement.id || document.activeElement.textContent")


def keep_picture(page, name):
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=Path(folder, name + ".png"))
