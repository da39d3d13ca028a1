"""`rangemark view`, in real Chromium with no network. What it shows is compared with the event table."""

import itertools
import random
import shutil
from pathlib import Path

import pytest

from kit import cargo_build, command, events, program, rangemark, record, report, rows, run
from kit.firefox import firefox
from kit.jobs import RECORD, eventually, started, tell
from kit.sampling import REFINE, client, need_perf_events, sample
from kit.synthetic import call, counter, mark, span, synthesize, work
from kit.viewer import keep_picture, nanoseconds, opened, serving, shows, start_of_trace

US, MS = 1000, 1_000_000
HOSTILE = "</script><!--<img src=x onerror=alert(1)>{data}{script}"
THREAD = "thread-0"


def timed_events(*flags):
    """The event table, with `start` and `duration` as the page has them."""
    zero = start_of_trace()
    table = events("trace", *flags)
    for event in table:
        event.update(start=event["start_ns"] - zero, duration=event["end_ns"] - event["start_ns"])
    return table


def named(table, name):
    return [event for event in table if event["name"] == name]


def is_selected(screen, event):
    facts = screen.facts()
    return (facts["name"], round(nanoseconds(facts["start"]))) == (event["name"], event["start"])


@pytest.fixture
def steps():
    generator = random.Random(1)
    made, at = [], 1
    for index in range(200):
        loaded = at + generator.randrange(50 * US, 90 * US)
        solved = loaded + generator.randrange(100 * US, 400 * US)
        solve = span("solve", loaded, solved, span(HOSTILE, loaded + US, loaded + 30 * US, note=HOSTILE))
        made += [span("step", at, solved + 20 * US, span("load", at + 1, loaded), solve, index=index)]
        made += [counter("index", at, index), mark("done", solved + 25 * US)]
        at = solved + 30 * US
    synthesize(*made)
    return timed_events()


@pytest.mark.parametrize("kind", ["view", "report"])
def test_the_mouse_zooms_pans_and_selects(steps, kind):
    solve = named(steps, "solve")[120]
    middle = solve["start"] + solve["duration"] // 2
    with opened(kind) as screen:
        page, (start, end) = screen.page, screen.window()
        page.locator(".lanes").focus()
        x, y = screen.point(THREAD, 1, middle)
        page.mouse.move(x, y)
        for _ in range(8):
            page.mouse.wheel(0, -160)
        screen.settle()
        left, right = screen.window()
        assert right - left < (end - start) / 20 and screen.x(middle) == pytest.approx(x, abs=50)

        screen.drag((x, y), (x - 100, y))
        page.mouse.wheel(-40, 3)
        screen.settle()
        pixel = (right - left) / page.locator(".lanes").bounding_box()["width"]
        assert screen.window() == pytest.approx((left + 60 * pixel, right + 60 * pixel), abs=pixel)

        (tooltip,) = screen.hover(THREAD, 1, middle)
        assert tooltip.startswith("solve") and shows(tooltip, solve["duration"])
        facts = screen.click(THREAD, 1, middle)
        assert is_selected(screen, solve) and shows(facts["duration"], solve["duration"])
        assert screen.click(THREAD, 2, solve["start"] + 15 * US)["name"] == HOSTILE
        assert screen.hover(THREAD, 3, solve["start"] + solve["duration"] + 25 * US)[0].startswith("done")
        assert screen.click("index", 0, middle)["value"] == "120"

        page.mouse.dblclick(*screen.point(THREAD, 1, middle))
        screen.settle()
        left, right = screen.window()
        assert left < solve["start"] and right - left == pytest.approx(1.5 * solve["duration"], abs=2)
        # What is drawn has the event's edges.
        edge, y = screen.point(THREAD, 1, solve["start"] + solve["duration"])
        inside, outside = screen.pixels(edge - 4, y)[0], screen.pixels(edge + 4, y)[0]
        assert inside[3] == 255 and inside != outside

        strip = page.locator(".overview").bounding_box()
        screen.drag(*((strip["x"] + share * strip["width"], strip["y"] + 20) for share in (0.1, 0.3)))
        assert screen.window() == pytest.approx((0.1 * end, 0.3 * end), abs=end / 500)
        keep_picture(page, kind + "-mouse")


@pytest.mark.parametrize("kind", ["view", "report"])
def test_the_keys_zoom_pan_select_and_search(steps, kind):
    with opened(kind) as screen:
        page, (start, end) = screen.page, screen.window()
        screen.press("w", "w", "w")
        left, right = screen.window()
        assert start < left < right < end
        screen.press("d")
        assert screen.window()[0] > left
        screen.press("a", "a")
        assert screen.window()[0] < left
        screen.press("s")
        assert screen.window()[1] - screen.window()[0] > 1.1 * (right - left)
        screen.press("0")
        assert screen.window() == (start, end)

        screen.press("/")
        page.keyboard.type(" S?lv* ")
        solves = named(steps, "solve")
        for key, index in (
            ("Enter", 0),
            ("Enter", 1),
            ("Shift+Enter", 0),
            ("Shift+Enter", -1),
            ("Shift+Enter", -2),
        ):
            screen.press(key)
            assert is_selected(screen, solves[index]) and page.text_content("#matches") == "200 matches"
            assert screen.window()[0] <= solves[index]["start"] < screen.window()[1]

        while not page.evaluate("document.activeElement.matches('.lanes')"):
            page.keyboard.press("Tab")
        for key, name, index in (
            ("Left", "load", -2),
            ("Up", "step", -2),
            ("Left", "step", -3),
            ("Down", "load", -3),
        ):
            screen.press(f"Arrow{key}")
            assert is_selected(screen, named(steps, name)[index])
        screen.press("f")
        assert screen.window()[1] - screen.window()[0] < 2 * named(steps, "load")[-3]["duration"]
        screen.press("Escape")
        assert page.is_hidden("#event")

        page.fill("#search", "nothing")
        screen.press("Enter")
        assert page.text_content("#matches") == "no match"


def test_reload_and_back_bring_the_view_back(steps):
    step = named(steps, "step")[50]
    with opened() as screen:
        page = screen.page
        screen.go(**{"from": step["start"] - MS, "to": step["start"] + MS})
        near = screen.window()
        assert screen.click(THREAD, 0, step["start"] + US)["index"] == "50"
        screen.press("m", "f")
        page.click("text=Flame graph")
        page.get_by_label("Light or dark").click()
        screen.settle()

        def look():
            colours = screen.pixels(*screen.point(THREAD, 0, step["start"]), 200)
            return screen.window(), screen.facts(), page.inner_text("#summary"), colours

        before = look()
        page.reload()
        screen.settle()
        assert look() == before and page.get_attribute("html", "data-theme") == "dark"
        assert screen.flame_boxes("solve").is_visible()

        def back():
            page.go_back()
            screen.settle()
            return screen.window(), page.inner_text("#scope") == "whole trace", page.is_visible("#event")

        assert [back(), back(), back()] == [(near, False, True), (near, True, True), (near, True, False)]
        screen.go(**{"from": "x", "to": "-1e99", "stretch": "_", "track": "gone", "lane": "-1.5", "start": 1})
        assert page.is_hidden("#event")


def test_a_stretch_has_its_table_flame_graph_and_slowest_calls(steps):
    with opened() as screen:
        page, whole = screen.page, rows()
        for name, row in screen.table().items():
            assert int(row["calls"]) == whole[name]["calls"] and shows(row["self"], whole[name]["self_ns"])

        start, end = screen.select_stretch(10 * MS, 13 * MS)
        parts = {}
        for event in steps:
            part = min(end, event["start"] + event["duration"]) - max(start, event["start"])
            if part > 0:
                parts.setdefault(event["name"], []).append((part, event))
        table = screen.table()
        assert table.keys() == parts.keys()
        for name, own in parts.items():
            total = sum(part for part, _ in own)
            assert int(table[name]["calls"]) == len(own) and shows(table[name]["total"], total)
            assert shows(screen.flame_boxes(name).get_attribute("title"), total)

        screen.row("solve").click()
        for position, (_, solve) in enumerate(sorted(parts["solve"], key=lambda pair: -pair[0])[:3]):
            page.locator("#row .slowest button").nth(position).click()
            screen.settle()
            assert is_selected(screen, solve) and screen.window()[0] < solve["start"] < screen.window()[1]
        keep_picture(page, "stretch")


def test_one_slow_call_among_millions_is_seen_and_found():
    with started(program("obey"), **RECORD) as job:
        tell(job, "repeat work 1500000", "push work", "sleep 100", "pop", "repeat work 1500000", "sleep 1")
    slow = events("trace", "--min-duration", "100ms")[0]
    start = slow["start_ns"] - start_of_trace()
    with opened() as screen:
        page, replies = screen.page, []
        page.on("response", lambda reply: reply.url.endswith("/tile") and replies.append(reply))
        middle = start + 50 * MS
        facts = screen.click("obey", 0, middle)
        assert shows(facts["duration"], slow["end_ns"] - slow["start_ns"])
        assert nanoseconds(facts["waiting"]) > 90 * MS and shows(facts["CPU time"], slow["cpu_ns"])

        # The ranges just before it come from a block of the trace.
        screen.go(**{"from": start - 20 * US, "to": start + US})
        windows = (
            timed_events("--from", f"{max(0, start - (US << n))}ns", "--to", f"{start}ns")
            for n in range(8, 32)
        )
        near = next(table for table in windows if len(table) > 1)[-2]
        screen.go(**{"from": near["start"] - 200, "to": near["start"] + 200 + near["duration"]})
        screen.click("obey", 0, near["start"] + near["duration"] / 2)
        assert is_selected(screen, near) and max(len(reply.body()) for reply in replies) < 100_000


def test_a_slow_call_that_is_narrower_than_a_pixel_stands_out():
    at, made = 1, []
    for index in range(40_000):
        length = 15 * US if index == 25_000 else 400
        made.append(span("work", at, at + length))
        at += length + 600
    synthesize(*made)
    slow = max(timed_events(), key=lambda event: event["duration"])
    with opened() as screen:
        x, y = screen.point(THREAD, 0, slow["start"])
        line = screen.pixels(x - 300, y - 7, 600)
        unusual = [index for index, colour in enumerate(line) if line.count(colour) < 5]
        assert unusual and all(abs(index - 300) <= 3 for index in unusual)
        assert "15.0 µs, the longest of" in screen.hover(THREAD, 0, slow["start"])[0]
        screen.click(THREAD, 0, slow["start"])
        assert is_selected(screen, slow)


def test_a_service_shows_its_tasks_links_and_sources():
    # It compacts after so many requests, which take longer on a busy machine.
    for seconds in 3, 12, 48:
        shutil.rmtree("trace", ignore_errors=True)
        record(cargo_build("service", "-p", "rangemark-example-service"), seconds)
        if rows("trace", "--filter", "compact").get("compact", {}).get("calls"):
            break
    table = timed_events()
    by_id = {event["id"]: event for event in table}
    (compact, *_) = sorted(named(table, "compact"), key=lambda event: -event["duration"])
    look_up = by_id[compact["parent"]]
    request = by_id[look_up["cause"]]
    with opened() as screen:
        page = screen.page
        screen.row("compact").click()
        page.locator("#row .slowest button").first.click()
        screen.settle()
        facts = screen.facts()
        assert is_selected(screen, compact) and f"{compact['file']}:{compact['line']}" in facts["source"]
        assert shows(facts["CPU time"], compact["cpu_ns"])
        assert shows(facts["waiting"], compact["duration"] - compact["cpu_ns"])

        # In its own stretch it is whole, and the range around it is cut.
        screen.press("m")
        # Waits under 50 µs are spread over their neighbours, of which the stretch has none.
        assert nanoseconds(screen.table()["compact"]["cpu"]) == pytest.approx(
            compact["cpu_ns"], 0.01, 250 * US
        )
        assert screen.table()["look_up"]["cpu"] == ""
        page.click("#scope button")

        for fact, event in ("parent", look_up), ("cause", request):
            page.locator(f"#event dt:text-is('{fact}') + dd button").click()
            screen.settle()
            assert is_selected(screen, event)
        polls = [event for event in table if event["task"] == request["id"]]
        effects = [event["name"] for event in table if event["cause"] == request["id"] and not event["task"]]
        facts = screen.facts()
        assert facts["route"] == request["args"]["route"] and f"{len(polls)} polls" in facts["busy"]
        assert sorted(page.locator("#event h4:has-text('Led to') + ul button").all_text_contents()) == sorted(
            effects
        )
        assert screen.table("task")["request"].keys() >= {"wall", "busy", "waiting"}
        keep_picture(page, "service")


def test_allocations_are_those_of_the_event_table():
    record(program("usage"), "allocations", 3)
    event = next(event for event in timed_events() if event["alloc_calls"])
    with opened() as screen:
        screen.page.fill("#search", event["name"])
        screen.press("Enter")
        assert is_selected(screen, event)
        assert f"in {event['alloc_calls']:,} call" in screen.facts()["allocated"]


def test_kernels_have_their_stream_their_arrows_and_the_account():
    def step(at):
        launch = call(
            "launch",
            at + 10 * US,
            at + 20 * US,
            work("kernel", "gemm", at + 15 * US, at + 100 * US, at + 400 * US),
        )
        return span("forward", at, at + 50 * US, launch) + span("load", at + 500 * US, at + 900 * US)

    synthesize(*(step(1 + index * MS) for index in range(4)))
    gemm = named(timed_events(), "gemm")[1]
    account = report("trace", "--gpu")["gpu"][0]
    with opened() as screen:
        page, stream = screen.page, "queue 0 · GPU 0"
        (x0, y0), (x1, y1) = screen.point(THREAD, 1, MS + 15 * US), screen.point(stream, 0, gemm["start"])

        def between():
            return screen.pixels(x0 + 5, y0 + 11, x1 - x0 - 10, y1 - y0 - 22)

        empty = between()
        facts = screen.click(stream, 0, gemm["start"] + 100 * US)
        assert is_selected(screen, gemm) and (facts["parent"], facts["queued"]) == ("launch", "85.0 µs")
        assert between() != empty
        screen.click(THREAD, 0, MS + 40 * US)
        page.click("#event h4:has-text('Led to') + ul button")
        screen.settle()
        assert is_selected(screen, gemm)

        page.click("#gpu-tab")
        compute, _, _, idle = page.locator(".legend li").all_inner_texts()
        assert shows(compute, account["compute_ns"]) and shows(idle, account["idle_ns"])
        assert page.inner_text("#gpu tbody td") == account["idle_in"][0]["name"] == "load"
        start, end = screen.select_stretch(gemm["start"] + 200 * US, gemm["start"] + 1100 * US)
        assert shows(page.locator(".legend li").first.inner_text(), end - start - 700 * US)


def test_a_thousand_ranks_fold_and_scroll():
    for rank in range(1000):
        run(program("ranges"), 20, env=RECORD | {"RANGEMARK_RANK": rank})
    last = next(event for event in timed_events() if event["rank"] == 999)
    with opened() as screen:
        page = screen.page
        assert 10 < page.locator(".label").count() < 40
        assert page.locator(".label[aria-expanded=false]").count() == page.locator(".label").count()
        screen.label("rank 0 ").focus()
        screen.press("ArrowDown", "Enter")
        assert screen.focused().startswith("rank 1 ") and page.locator(".label.thread").count() == 1

        screen.label("rank 2 ").hover()
        page.mouse.wheel(0, 100_000)
        screen.label("rank 999 ").wait_for()
        page.click("text=Unfold all")
        screen.settle()
        assert page.locator(".label.thread").count() > 5 and screen.label("rank 98").is_visible()
        screen.go(**{"from": last["start"] - 50, "to": last["start"] + last["duration"] + 50})
        page.fill("#search", "empty")
        screen.press("Enter")
        assert is_selected(screen, last) and "rank 999" in screen.facts()["process"]
        assert screen.label("rank 999 ").is_visible()


def gaps(screen):
    (process,) = screen.layout()["processes"]
    return process["gaps"] + process["tracks"][0]["gaps"]


@pytest.mark.parametrize("who", ["program", "command"])
def test_a_killed_job_shows_what_was_unfinished_and_when_it_was_paused(who):
    def control(verb):
        return tell(job, verb, verb) if who == "program" else [rangemark(verb, "trace") for _ in range(2)]

    with started(program("obey"), **RECORD) as job:
        tell(job, "push main", "push before", "sleep 50", "pop")
        control("pause")
        tell(job, "repeat unseen 5", "sleep 200")
        control("resume")
        tell(job, "push stuck", "sleep 100", "repeat last 1")
    table = {event["name"]: event for event in timed_events()}
    with opened() as screen:
        (pause,) = gaps(screen)
        assert table["before"]["start"] + table["before"]["duration"] < pause["from"]
        assert pause["from"] + 200 * MS < pause["to"] < table["stuck"]["start"]
        middle = (pause["from"] + pause["to"]) / 2
        assert screen.hover("obey", 2, middle)[0].startswith("paused")
        assert len(set(screen.pixels(*screen.point("obey", 2, middle), 16))) > 2
        assert "never ended" in screen.click("obey", 1, table["stuck"]["start"] + 50 * MS)["duration"]
        assert screen.layout()["processes"][0]["ending"] == "cut short"
        screen.page.click("text=Notes")
        assert "cut short" in screen.page.inner_text("#notes")
        keep_picture(screen.page, "killed")

    next(Path("trace").glob(".*.rmc")).unlink()
    with opened() as screen:
        assert not gaps(
            screen
        ) and "paused at times that the trace does not have" in screen.page.text_content("#notes")


@pytest.mark.parametrize("reason", ["dropped", "stopped", "damaged"])
def test_lost_stretches_are_marked(reason):
    limit = {
        "dropped": {"RANGEMARK_KEEP_LAST": "256K"},
        "stopped": {"RANGEMARK_MAX_SIZE": "1M"},
        "damaged": {},
    }
    run(program("ranges"), 400_000, env=RECORD | limit[reason])
    if reason == "damaged":
        with next(Path("trace").glob("*.rmk")).open("r+b") as file:
            file.seek(2_000_000)
            file.write(b"damage")
    starts = [event["start"] for event in timed_events()]
    with opened() as screen:
        (gap,) = gaps(screen)
        assert (screen.window()[0] > gap["to"] / 2) == (reason == "dropped")
        screen.press("0")
        assert gap["reason"] == reason and not any(gap["from"] < start < gap["to"] for start in starts)
        edges = [screen.window()[0], *starts, screen.window()[1]]
        holes = [
            (before, after) for before, after in itertools.pairwise(edges) if before <= gap["from"] < after
        ]
        assert [after >= gap["to"] > (before + after) / 2 for before, after in holes] == [True]
        assert screen.hover("ranges", 0, (gap["from"] + gap["to"]) / 2)[0].startswith(("lost", "dropped"))


def test_a_running_job_is_followed():
    with started(program("obey"), **RECORD) as job:
        tell(job, "push main", "repeat first 3")
        with opened() as screen:
            page, end = screen.page, screen.window()[1]
            tell(job, "sleep 100", "push second", "sleep 100", "pop")
            eventually(lambda: nanoseconds(page.inner_text(".span")) > end + 190 * MS)
            screen.settle()
            second = named(timed_events(), "second")[0]
            assert screen.click("obey", 1, second["start"] + 50 * MS)["name"] == "second"

            page.click("#follow")
            screen.settle()
            assert page.get_attribute("#follow", "aria-pressed") == "false" and "second" in screen.table()
            page.click("#follow")
            tell(job, "repeat third 7")
            job.stdin.close()
            job.wait()
            page.wait_for_selector("#follow", state="hidden")
            screen.settle()
            assert screen.table()["third"]["calls"] == "7"


def test_a_stretch_has_its_sampled_frames():
    need_perf_events()
    sample(client(), "hot", 300)
    solve = max(named(timed_events(), "solve"), key=lambda event: event["duration"])
    with opened() as screen:
        start, end = screen.select_stretch(
            solve["start"] + solve["duration"] * 0.1, solve["start"] + solve["duration"] * 0.9
        )
        assert (
            0 < nanoseconds(screen.flame_boxes(REFINE).first.get_attribute("title")) <= 1.01 * (end - start)
        )


def test_the_options_that_select_act_on_all_of_the_page(steps):
    with opened("view", "--from", "10ms", "--to", "20ms", "--filter", "-load") as screen:
        assert screen.window() == (10 * MS, 20 * MS) and "load" not in screen.table()
        assert "filter `-load`" in screen.page.text_content("#notes")


def test_the_page_shows_progress_and_says_when_the_command_is_gone(steps):
    with opened() as screen:
        page = screen.page
        halfway = {"title": "trace", "bytes": 8e9, "progress": 0.5, "version": 0, "error": None}
        page.route("**/status", lambda route: route.fulfill(json=halfway))
        page.reload()
        page.wait_for_selector("text=Reading 8.00 GB: 50%")
        page.unroute("**/status")
        screen.settle()
        with serving(command(), "view", "trace", "--no-open") as url:
            other = page.context.browser.new_page()
            other.goto(url)
            other.wait_for_selector("[data-kind=range]")
        other.keyboard.press("w")
        assert "still running?" in other.wait_for_selector("#error").inner_text()


def test_a_large_trace_is_summed_up_on_request_and_only_once(steps):
    with opened() as screen:
        page, asked = screen.page, []
        large = {"title": "trace", "bytes": 8e9, "progress": 1, "version": 1, "error": None}
        page.route("**/status", lambda route: route.fulfill(json=large))
        page.on("request", lambda request: request.url.endswith("/summary") and asked.append(request))
        page.reload()
        screen.settle()
        assert not asked
        page.click("text=sum up the whole trace")
        screen.settle()
        screen.select_stretch(MS, 2 * MS)
        screen.press("Escape")
        assert screen.table()["step"]["calls"] == "200" and len(asked) == 2


def test_a_temporary_folder_that_cannot_hold_the_index_is_named():
    run(program("sizes"), "polled", 50_000, env=RECORD)
    failed = rangemark("report", "trace", "-o", "report.html", env={"TMPDIR": "/no/such/folder"}, status=1)
    assert (
        "index in /no/such/folder (TMPDIR moves that)" in failed.stderr and not Path("report.html").exists()
    )


def test_firefox_draws_both_pages(steps):
    rangemark("report", "trace", "-o", "report.html")
    look = """
        const find = (selector) => document.querySelector(selector);
        if (!find('[data-kind=range]') || find('[aria-busy=true]')) return null;
        const { data } = find('.lanes').getContext('2d').getImageData(0, 30, 500, 60);
        const colours = new Set(new Uint32Array(data.buffer));
        return [colours.size, find('#event h3')?.textContent, find('#error').hidden];"""
    keys = [{"type": way, "value": key} for key in "/solve\ue007" for way in ("keyDown", "keyUp")]
    with firefox() as send, serving(command(), "view", "trace", "--no-open") as served:
        for url in served, Path("report.html").absolute().as_uri():
            send("Navigate", url=url)
            assert eventually(lambda: send("ExecuteScript", script=look, args=[]))[0] > 5
            send("PerformActions", actions=[{"type": "key", "id": "keys", "actions": keys}])
            eventually(lambda: (send("ExecuteScript", script=look, args=[]) or [])[1:] == ["solve", True])
