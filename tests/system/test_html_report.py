"""The HTML report, in real Chromium with no network. Its timeline's gestures are tested with the viewer's."""

import random
from pathlib import Path

import pytest

from kit import events, program, rangemark, report, rows, run
from kit.jobs import RECORD
from kit.synthetic import call, counter, mark, span, synthesize, task, work
from kit.viewer import keep_picture, nanoseconds, opened, shows, start_of_trace

US = 1000
HOSTILE = "</script><!--<img src=x onerror=alert(1)>{data}"


@pytest.fixture
def ranks():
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
                span("step", at, solved + 20 * US, span("load", at, loaded), solve, index=index),
                counter("index", at, index),
            ]
            at = solved + 30 * US
        synthesize(*steps, rank=rank, pid=100 + rank)


def test_the_tables_sort_filter_and_have_the_reports_figures(ranks):
    expected = rows()
    with opened("report") as screen:
        page = screen.page
        keep_picture(page, "report")
        assert list(screen.table()) == ["step", "solve", "load", HOSTILE]
        for name, row in screen.table().items():
            assert all(
                shows(row[metric], expected[name][f"{metric}_ns"]) for metric in ("total", "self", "p99")
            )
        page.locator("[data-kind=range] th button", has_text="self").click()
        assert list(screen.table()) == ["solve", "load", "step", HOSTILE]
        assert screen.table("imbalance")["solve"]["slowest"] == "rank 1"
        assert screen.table("counter")["index"]["max"] == "299"

        screen.row(HOSTILE).click()
        bars = page.eval_on_selector_all("#row .bars div", "bars => bars.map(bar => parseInt(bar.title))")
        assert (screen.facts("#row")["name"], bars[0], bars[-1], sum(bars)) == (HOSTILE, 600, 600, 1200)

        for typed, names in ("LO ", ["load"]), ("s*e", ["solve"]), (" ?o*", ["solve", "load"]):
            page.fill("#filter", typed)
            assert list(screen.table()) == names
        page.fill("#filter", "absent")
        assert page.inner_text("#tables") == "No name matches “absent”."


def test_it_says_when_the_slowest_step_ran_and_what_was_inside(ranks):
    table = events()
    step = max(
        (event for event in table if event["name"] == "step"), key=lambda e: e["end_ns"] - e["start_ns"]
    )
    inside = {
        event["name"]: event["end_ns"] - event["start_ns"] for event in table if event["parent"] == step["id"]
    }
    start = step["start_ns"] - start_of_trace()
    with opened("report") as screen:
        page = screen.page
        screen.row("step").click()
        slowest = page.locator("#row .slowest > li").first
        text = slowest.locator("button").inner_text()
        assert (
            shows(text, step["end_ns"] - step["start_ns"])
            and abs(nanoseconds(text.split(" at ")[1]) - start) < US
        )
        assert f"rank {step['rank']}" in text and f"index={step['args']['index']}" in text
        children = [line.split("\n") for line in slowest.locator("li").all_inner_texts()]
        assert [name for name, _ in children] == ["solve", "load"]
        assert all(shows(time, inside[name]) for name, time in children)

        slowest.locator("button").click()
        screen.settle()
        assert (
            round(nanoseconds(screen.facts()["start"])) == start
            and screen.window()[0] < start < screen.window()[1]
        )


def test_tasks_have_wall_and_waiting_and_a_mark_has_no_histogram():
    requests = (
        task("get", at, at + 900 * US, (at, at + index * US))
        for index, at in enumerate(range(1, 10**7, 10**6), 1)
    )
    synthesize(*requests, mark("flush", 5))
    with opened("report") as screen:
        row = screen.table("task")["get"]
        assert (row["wall"], row["busy"], row["waiting"], "total" in row) == (
            "9.00 ms",
            "55.0 µs",
            "8.95 ms",
            False,
        )
        screen.row("get").click()
        assert screen.page.is_visible("#row .bars")
        screen.row("flush", "mark").click()
        assert screen.facts("#row")["name"] == "flush" and not screen.page.locator("#row .bars").count()


@pytest.mark.parametrize("flags", [[], ["--by", "thread"]])
def test_a_flame_box_has_the_figures_of_its_own_path(flags):
    def thread(scale):
        first = span("a", 1, 1 + 400 * US, span("read", 2, 2 + scale * 100 * US))
        return (
            first,
            span("b", 500 * US, 900 * US, span("read", 500 * US, 550 * US)),
            task("read", 950 * US, 9000 * US),
        )

    synthesize(*thread(1), threads=[thread(2)])
    with opened("report", *flags) as screen:
        assert screen.flame_boxes("a").inner_text().split() == ["a", "800", "µs", "·", "50%"]
        for position, within, total in (0, "a", "300 µs"), (1, "b", "100 µs"):
            screen.flame_boxes("all").click()
            screen.flame_boxes("read").nth(position).click()
            facts = screen.facts("#row")
            assert (facts["within"], facts["calls"], facts["total"]) == (within, "2", total)
            assert (
                screen.flame_boxes("read").bounding_box()["width"]
                == screen.flame_boxes("all").bounding_box()["width"]
            )


def test_many_small_siblings_do_not_look_like_idle_time():
    small = (span(f"op {chr(0x4E00 + index)}", 1 + index * US, 1 + (index + 1) * US) for index in range(700))
    synthesize(span("main", 1, 1 + 1400 * US, *small))
    with opened("report") as screen:
        group = screen.flame_boxes("(700 narrower)")
        assert group.bounding_box()["width"] == pytest.approx(
            screen.flame_boxes("main").bounding_box()["width"] / 2, abs=1
        )
        group.click()
        screen.flame_boxes("(350 narrower)").first.click()
        screen.flame_boxes("(175 narrower)").first.click()
        assert screen.page.locator("#flame button", has_text="op ").count() == 175


def test_the_keyboard_reaches_everything_and_keeps_its_place(ranks):
    with opened("report") as screen:
        page, stops = screen.page, 0
        while screen.focused() != "filter":
            page.keyboard.press("Tab")
            stops += 1
        assert stops < 12
        screen.press("Tab", "ArrowRight", "ArrowRight", "ArrowRight", "Enter")
        assert screen.focused() == "self" and list(screen.table())[0] == "solve"
        screen.press("Tab", "ArrowDown", "Enter")
        assert screen.focused().startswith("load") and screen.facts("#row")["name"] == "load"

        while not screen.focused().startswith("all"):
            page.keyboard.press("Tab")
        screen.press("ArrowDown", "ArrowDown", "ArrowRight", "Enter")
        assert screen.focused().startswith("load") and not screen.flame_boxes("solve").count()
        screen.press("ArrowUp", "Enter")
        assert screen.focused().startswith("step") and screen.flame_boxes("solve").count()


@pytest.mark.parametrize("kind", ["report", "view"])
@pytest.mark.parametrize("width", [390, 640, 1400])
def test_it_fits_the_window_and_choosing_a_row_moves_nothing(kind, width):
    names = (f"{'a_long_module::' * 8}{chr(0x4E00 + index)}" for index in range(60))
    synthesize(*(span(name, 1 + index * 99, 50 + index * 100) for index, name in enumerate(names)))
    with opened(kind) as screen:
        page = screen.page
        page.set_viewport_size({"width": width, "height": 700})
        screen.settle()
        line = page.locator("[data-kind=range] tbody tr").nth(30)
        line.evaluate("line => line.scrollIntoView({ block: 'center' })")
        name, _, total = (line.locator("td").nth(index).bounding_box() for index in range(3))
        assert name["x"] >= 0 and total["x"] + total["width"] <= width
        page.mouse.click(name["x"] + 20, name["y"] + 10)
        panel = page.locator("#row header").bounding_box()
        assert line.bounding_box()["y"] == name["y"] and 0 <= panel["y"] < 700 - panel["height"]
        assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_the_gpu_account_is_in_the_page():
    launches = (
        call("launch", at, at + US, work("kernel", "gemm", at, at + 9 * US, at + 59 * US))
        for at in (1, 1 + 100 * US)
    )
    synthesize(*launches)
    with opened("report", "--gpu") as screen:
        idle = screen.page.locator(".legend li").last.inner_text()
        assert shows(idle, report("trace", "--gpu")["gpu"][0]["idle_ns"])


@pytest.mark.parametrize(
    "shape", [("nested", 3_000_000, 4), ("tasks", 200_000), ("names", 60_000), ("threads", 2000)]
)
def test_a_page_is_at_most_ten_megabytes(shape):
    run(program("sizes"), *shape, env=RECORD)
    with opened("report") as screen:
        assert 100_000 < Path("report.html").stat().st_size <= 10_000_000
        assert screen.page.locator(".label").count() > 1 and "`rangemark " in screen.page.inner_text("#notes")


def test_very_long_names_do_not_make_it_larger():
    synthesize(
        *(span(f"{chr(0x4E00 + index)}{'<' * 3000}", 1 + index * 9, 9 + index * 9) for index in range(1500))
    )
    assert len(rangemark("report", "trace", "--format", "html").stdout.encode()) <= 10_000_000


def test_a_trace_with_no_events_has_a_page_that_says_why():
    synthesize()
    for kind in "report", "view":
        with opened(kind) as screen:
            assert "nothing was recorded" in screen.page.text_content("#notes")
