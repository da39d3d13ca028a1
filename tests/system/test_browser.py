"""The HTML report and `view`, in real Chromium. SCREENSHOTS names a folder to save pictures in."""

import contextlib
import http.client
import os
import random
import subprocess
import sys
import time
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from kit import clean_env, command, need, rangemark
from kit.browser import browser_page, loopback_only
from kit.synthetic import counter, span, synthesize

US = 1000
HOSTILE = "</script><!--<img src=x onerror=alert(1)>{data}"


@pytest.fixture(autouse=True)
def trace():
    generator = random.Random(1)
    for rank in 0, 1:
        steps, at = [], 1
        for index in range(300):
            loaded = at + int(generator.lognormvariate(11, 0.4))
            solved = loaded + int(generator.lognormvariate(12 + rank / 3, 0.6))
            solve = span(
                "solve",
                loaded,
                solved,
                span(HOSTILE, loaded, loaded + 9 * US),
                span(HOSTILE, solved - US, solved),
            )
            steps += [
                span("step", at, solved + 20 * US, span("load", at, loaded), solve),
                counter("index", at, index),
            ]
            at = solved + 30 * US
        synthesize(*steps, rank=rank, pid=100 + rank)


def keep_picture(page, name):
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=Path(folder, name + ".png"))


def test_the_html_report_sorts_zooms_and_needs_nothing_else():
    rangemark("report", "trace", "-o", "report.html")
    with browser_page() as page:
        requests, problems = [], []
        page.on("request", lambda request: requests.append(request.url))
        for trouble in "pageerror", "dialog", "console":
            page.on(trouble, lambda problem: problems.append(problem))
        page.goto(Path("report.html").absolute().as_uri())
        keep_picture(page, "report")

        names = page.locator("#rows tbody td:first-child")
        assert names.all_text_contents() == ["step", "solve", "load", HOSTILE]
        page.locator("#rows th button", has_text="self").click()
        assert names.all_text_contents() == ["solve", "load", "step", HOSTILE]
        page.locator("#rows th button", has_text="self").click()
        names.first.click()
        assert page.text_content("#chosen") == HOSTILE
        bars = page.eval_on_selector_all("#bars div", "bars => bars.map(bar => parseInt(bar.title))")
        assert (bars[0], bars[-1], sum(bars)) == (600, 600, 1200)
        page.fill("#search", "LO")
        assert names.all_text_contents() == ["load"]

        def width(name):
            return page.locator("#flame button", has_text=name).bounding_box()["width"]

        assert width("load") < width("solve") < width("step")
        page.locator("#flame button", has_text="solve").click()
        assert width("solve") == width("step") and not page.locator("#flame button", has_text="load").count()
        assert "rank 1" in page.text_content("#imbalance") and "299" in page.text_content("#counters")
        assert (requests, problems, page.locator("img").count()) == ([page.url], [], 0)


@contextlib.contextmanager
def serving(*argv, **env):
    """Yields a server's first line of output."""
    with subprocess.Popen(argv, env=clean_env(**env), stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.kill()


@pytest.fixture
def ui():
    return str(need("perfetto-ui"))


@pytest.mark.parametrize("place", ["folder", "address"])
def test_view_opens_the_timeline_in_perfetto(ui, place):
    with browser_page() as page, contextlib.ExitStack() as servers:
        if place == "address":
            static = [
                sys.executable,
                "-u",
                "-m",
                "http.server",
                "--bind",
                "127.0.0.1",
                "--directory",
                ui,
                "8000",
            ]
            servers.enter_context(serving(*static))
            ui = "http://127.0.0.1:8000"
        page.goto(
            servers.enter_context(
                serving(command(), "view", "trace", "--no-open", "--ui", ui, "--filter", "-load")
            )
        )
        frame = page.wait_for_selector("iframe").content_frame()
        frame.wait_for_function("window.app?.trace && document.querySelector('.pf-track')")
        query = "select count(*) as n from slice where name in ('step', 'solve', 'load')"
        assert (
            frame.evaluate(
                "async (sql) => Number((await app.trace.engine.query(sql)).firstRow({n: 0}).n)", query
            )
            == 1200
        )
        frame.evaluate("app.commands.runCommand('dev.perfetto.ExpandAllGroups')")
        frame.get_by_text("thread-0 101").first.wait_for()
        assert not frame.locator(".pf-modal-dialog").count(), "Perfetto shows an error"
        keep_picture(page, "view-" + place)


def test_offline_view_says_what_to_do():
    with (
        browser_page() as page,
        serving(command(), "view", "trace", "--no-open", "--ui", "http://127.0.0.1:8000") as url,
    ):
        page.goto(url)
        assert "--ui FOLDER" in page.wait_for_selector("#help").text_content()


def test_view_serves_only_loopback_its_secret_path_and_the_ui():
    Path("ui").mkdir()
    Path("ui/index.html").touch()
    Path("private").touch()
    Path("browser").write_text('#!/bin/sh\necho "$1" >opening && mv opening opened\n')
    Path("browser").chmod(0o755)
    with loopback_only(), serving(command(), "view", "trace", "--ui", "ui", BROWSER="./browser") as url:
        address = urlsplit(url)

        def status(path, host="127.0.0.1"):
            with contextlib.closing(http.client.HTTPConnection(host, address.port)) as connection:
                connection.request("GET", path)
                return connection.getresponse().status

        assert [status(address.path + path) for path in ("", "trace.pftrace", "ui/")] == [200] * 3
        burst = [http.client.HTTPConnection("127.0.0.1", address.port, timeout=60) for _ in range(50)]
        for connection in burst:
            connection.request("GET", address.path)
        assert [connection.getresponse().status for connection in burst] == [200] * 50
        outside = [address.path + "ui/../private", f"{address.path}ui/{Path('private').absolute()}"]
        assert [status(path) for path in ("/", "/trace.pftrace", *outside)] == [404] * 4
        with pytest.raises(ConnectionRefusedError):
            status(address.path, host="127.0.0.2")
        assert "cannot listen" in rangemark("view", "trace", "--port", address.port, status=1).stderr
        while not Path("opened").exists():
            time.sleep(0.01)
        assert Path("opened").read_text() == url + "\n"
