"""Whom `rangemark view` answers, and its way into Perfetto."""

import contextlib
import http.client
import os
import resource
import socket
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

from kit import clean_env, command, need, rangemark
from kit.browser import browser_page, loopback_only
from kit.jobs import eventually
from kit.synthetic import span, synthesize
from kit.viewer import keep_picture, serving


@pytest.fixture(autouse=True)
def trace():
    steps = (
        span("step", at, at + 900, span("load", at, at + 99), span("solve", at + 99, at + 800))
        for at in range(1, 600_000, 1000)
    )
    synthesize(*steps, pid=101)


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


def get(url, path=None, host="127.0.0.1", **headers):
    address = urlsplit(url)
    with contextlib.closing(http.client.HTTPConnection(host, address.port, timeout=60)) as connection:
        connection.request("GET", address.path if path is None else path, headers=headers)
        return connection.getresponse()


def test_perfetto_is_the_hosted_one_unless_another_is_named():
    with loopback_only(), serving(command(), "view", "trace", "--no-open", "--perfetto") as url:
        assert "frame-src https://ui.perfetto.dev;" in get(url).headers["Content-Security-Policy"]
    assert "--ui: absent has no index.html" in rangemark("view", "trace", "--ui", "absent", status=1).stderr


@pytest.mark.parametrize("flags", [[], ["--ui", "ui"]])
def test_it_serves_only_loopback_under_its_own_names_and_its_secret_path(flags):
    Path("ui").mkdir()
    Path("ui/index.html").touch()
    Path("private").touch()
    with loopback_only(), serving(command(), "view", "trace", "--no-open", *flags) as url:
        address = urlsplit(url)
        for path in ("", "trace.pftrace", "ui/") if flags else ("", "viewer.js", "style.css"):
            reply = get(url + path)
            policy = reply.headers["Content-Security-Policy"]
            assert (
                reply.status == 200
                and policy.startswith("default-src '")
                and "http" not in policy
                and "*" not in policy
            )
        burst = [http.client.HTTPConnection("127.0.0.1", address.port, timeout=60) for _ in range(50)]
        for connection in burst:
            connection.request("GET", address.path)
        assert [connection.getresponse().status for connection in burst] == [200] * 50

        outside = [address.path + "ui/../private", f"{address.path}ui/{Path('private').absolute()}"]
        assert [get(url, path).status for path in ("/", "/trace.pftrace", "/viewer.js", *outside)] == [
            404
        ] * 5
        hosts = "localhost:9", "[::1]:9", "site.test", f"127.0.0.1.site.test:{address.port}"
        assert [get(url, Host=host).status for host in hosts] == [200, 200, 403, 403]
        with pytest.raises(ConnectionRefusedError):
            get(url, host="127.0.0.2")
        assert "cannot listen" in rangemark("view", "trace", "--port", address.port, status=1).stderr


def test_the_browser_is_started_without_the_secret_and_still_arrives():
    Path("a folder").mkdir()
    Path("browser").write_text('#!/bin/sh\necho "$@" >opening && mv opening opened\n')
    Path("browser").chmod(0o755)
    env = {"BROWSER": "./browser", "TMPDIR": Path("a folder").absolute()}
    with browser_page() as page, serving(command(), "view", "trace", **env) as url:
        eventually(Path("opened").exists)
        argument = Path("opened").read_text().strip()
        file = Path(unquote(urlsplit(argument).path))
        assert urlsplit(url).path.strip("/") not in argument and file.stat().st_mode & 0o777 == 0o600
        page.goto(argument, wait_until="commit")
        page.wait_for_selector("[data-kind=range]")
        assert page.url.startswith(url) and not file.exists()


def test_without_descriptors_it_waits_and_then_goes_on():
    argv = [command(), "view", "trace", "--no-open"]
    with (
        loopback_only(),
        subprocess.Popen(argv, env=clean_env(), stdout=subprocess.PIPE, text=True) as server,
    ):
        try:
            url = server.stdout.readline().strip()
            assert get(url).status == 200
            resource.prlimit(server.pid, resource.RLIMIT_NOFILE, (24, 24))
            with contextlib.ExitStack() as idle:
                for _ in range(40):
                    idle.enter_context(socket.create_connection(("127.0.0.1", urlsplit(url).port)))
                eventually(lambda: len(os.listdir(f"/proc/{server.pid}/fd")) == 24)
                # A server that spins is never asleep.
                eventually(lambda: Path(f"/proc/{server.pid}/stat").read_text().split()[2] == "S")
            assert get(url).status == 200
        finally:
            server.kill()
