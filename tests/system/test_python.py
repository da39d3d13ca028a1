"""The Python package."""

import collections
import re
import sys
from pathlib import Path

import pytest

from kit import CLIENTS, ancestors, events, need, need_module, rangemark, record, report, rows, run, tree
from kit.bindings import described, package, python
from kit.jobs import RECORD
from kit.profilers import all_tools, heard, pushes

MODES = pytest.mark.parametrize("env", [{}, RECORD], ids=["off", "on"])
EVERY_KIND = """
import threading
DB = rangemark.Domain("db")

@rangemark.traced(domain=DB, args=["rows"])
def query(table, rows=3):
    DB.mark("hit", share=0.5, cached=True)

def work(job, link):
    with job, job.enter():
        rangemark.mark("on the task")
    with link.enter(), rangemark.range("linked"):
        pass

with rangemark.range("request", name="users"):
    query("users")
    job = rangemark.task("job", priority=-1)
    thread = threading.Thread(target=work, args=(job, rangemark.link()), name="helper")
    thread.start()
    thread.join()
    rangemark.counter("depth", 7)
    DB.counter("load", 0.25)
"""


@pytest.fixture(params=["python3.10", "python3", "python3.12", "python3.14"])
def interpreter(request):
    return need(request.param)


def named(table, name, kind="range"):
    return [event for event in table if (event["name"], event["kind"]) == (name, kind)]


def test_every_annotation_is_recorded_by_one_module_under_each_interpreter(interpreter):
    assert python(EVERY_KIND, interpreter=interpreter).stderr == ""
    table = events()
    assert tree(table, described) == (
        "request app {'name': 'users'}\n  query db {'rows': 3}\n    hit db {'share': 0.5, 'cached': True}\n"
        "  job app {'priority': -1}\n  depth app 7\n  load db 0.25\n"
        "job app {}\n  on the task app {}\nlinked app {}\n"
    )
    [request], [query], [linked] = (named(table, name) for name in ("request", "query", "linked"))
    assert linked["cause"] == request["id"]
    assert "helper" in rangemark("report", "trace", "--by", "thread").stdout
    assert (query["module"], Path(query["file"]).name, query["line"]) == ("__main__", "script.py", 6)
    assert {event["source"] for event in table} == {"python"} and report()["notes"] == []


def test_the_summary_needs_no_launcher_and_the_launcher_adds_nothing():
    summary = python(EVERY_KIND, {"RANGEMARK": "summary"}).stderr
    assert re.findall(r"^query +db +(\d+) ", summary, re.MULTILINE) == ["1"] and "GPU" not in summary
    record(sys.executable, "script.py", env=package())
    assert rows("trace", "--filter=query")["query"]["calls"] == 1


def test_off_nothing_is_made_wrapped_or_converted():
    script = """
        import sys
        class Costly:
            def __float__(self): raise SystemExit("converted")
        def function(): pass
        assert rangemark.traced(function) is function and not rangemark.enabled()
        with rangemark.range("step", loss=Costly()):
            rangemark.counter("loss", Costly())
        assert not {"inspect", "asyncio", "torch"} & set(sys.modules)
    """
    python(script, {})
    assert sorted(path.name for path in Path().iterdir()) == ["script.py", "site"]


def test_the_variables_may_be_set_after_the_import():
    python(
        "import os; os.environ.update(RANGEMARK='record', RANGEMARK_OUTPUT='trace'); rangemark.mark('late')",
        {},
    )
    assert tree(events()) == "late [mark]\n"


@MODES
def test_traced_functions_behave_as_untraced_ones(interpreter, env):
    source = CLIENTS / "python/behaviour.py"
    done = run(interpreter, "-X", "dev", "-W", "error", source, env=package() | env)
    assert (done.stdout.split(), done.stderr) == (
        re.findall(r"^def (test_\w+)", source.read_text(), re.MULTILINE),
        "",
    )
    if env:
        table = events()
        assert not any(event["unfinished"] for event in table) and report()["misuse"] == 0
        assert named(table, "everything")[1]["args"] == {
            "a": "<list>",
            "rest": "(3,)",
            "c": "<object>",
            "more": "<dict>",
        }
        assert len(named(table, "fibonacci")) == 19 and named(table, "test_exceptions.fails")
        assert len(named(table, "stream", "task")) == 4 and named(table, "unpickled")[0]["domain"] == "db"


@MODES
def test_deferred_annotations_and_marked_coroutine_functions(env):
    script = """
        import inspect

        class Node:
            @rangemark.traced(args=["depth"])
            def grow(self, depth: NotDefined) -> Node:
                return self

        @rangemark.traced
        @inspect.markcoroutinefunction
        def marked():
            return "at once"

        assert Node().grow(1) and marked() == "at once" and inspect.iscoroutinefunction(marked)
    """
    python(script, env, need("python3.14"))
    if env:
        assert tree(events(), described) == "Node.grow app {'depth': 1}\nmarked app {}\n"


@MODES
def test_a_wrong_argument_is_a_clear_type_error(env):
    expected = {
        "range(7)": "a name must be a str, not int",
        "mark(b'bytes')": "a name must be a str, not bytes",
        "range()": "range() takes a name by position, and any arguments by keyword",
        "task('a', 1)": "task() takes a name by position, and any arguments by keyword",
        "range('a', items=[])": "argument 'items' must be a number, bool, str, bytes, path, tuple or None, "
        "not list",
        "counter('a', '7')": "a counter's value must be a number, not str",
        "counter('a')": "counter() takes a name and a value, by position",
        "Domain(None)": "a name must be a str, not NoneType",
        "snapshot(1)": "a name must be a str, not int",
        "range('a')(print)": "a range is for a `with` statement; decorate with @rangemark.traced",
        "traced(7)": "traced() takes a function or a name, not int",
        "traced(int)": "traced() takes a function or a name, not a class",
        "traced(domain=7)": "a domain must be a Domain or a str, not int",
        "traced(args=['y'])(lambda x: x)": "traced() cannot record 'y': the parameters are x",
        "task('a').wrap(7)": "wrap() takes an awaitable, not int",
        "link().wrap(print)": "wrap() takes an awaitable, not builtin_function_or_method",
    }
    script = "".join(f"try: rangemark.{call}\nexcept TypeError as error: print(error)\n" for call in expected)
    assert python(script, env).stdout.splitlines() == list(expected.values())


def test_values_and_names_of_every_sort():
    need_module("numpy")
    python(
        r"""
        import enum, fractions, pathlib, numpy
        class Colour(str, enum.Enum):
            RED = "red"
        class Broken:
            def __float__(self): raise RuntimeError
        rangemark.mark(Colour.RED, colour=Colour.RED, none=None, shape=(2, 3),
            path=pathlib.Path("/a"), data=b"\xff")
        rangemark.mark("\udcff\0é", **{"\udcfe": "\udcfd"})
        rangemark.mark("numbers", least=-2**63, most=2**64 - 1, wide=2**64,
            huge=10**400, half=fractions.Fraction(1, 2))
        rangemark.mark("numpy", i=numpy.int8(-3), f=numpy.float32(0.5), b=numpy.True_,
            a=numpy.ones(2), broken=Broken())
        for value in True, numpy.uint64(9), numpy.float64(1.5), Broken():
            rangemark.counter("counter", value)
        for index in range(20_000):
            with rangemark.range(f"request {index}"): pass
        """
    )
    table = events()
    assert [(event["name"], event["args"]) for event in table[:4]] == [
        ("red", {"colour": "red", "none": "None", "shape": "(2, 3)", "path": "/a", "data": "\\xFF"}),
        ("\\udcff\0é", {"\\udcfe": "\\udcfd"}),
        ("numbers", {"least": -(2**63), "most": 2**64 - 1, "wide": 2.0**64, "huge": "<int>", "half": 0.5}),
        ("numpy", {"i": -3, "f": 0.5, "b": True, "a": "<ndarray>", "broken": "<Broken>"}),
    ]
    assert [event["value"] for event in table[4:7]] == [1, 9, 1.5]
    assert [event["name"] for event in table[7:]] == [f"request {index}" for index in range(20_000)]
    assert "misuse: 1 value of a type that cannot be recorded" in report()["notes"]


@pytest.mark.parametrize("trouble", [{"RANGEMARK_OUTPUT": "/dev/null/trace"}, {"RANGEMARK_MAX_SIZE": "1"}])
def test_a_failure_of_recording_never_raises(trouble):
    done = python(EVERY_KIND + "for _ in range(100_000): query('users')\nprint('done')", RECORD | trouble)
    assert done.stdout == "done\n" and re.fullmatch(r"(rangemark: .*\n)+", done.stderr)


def test_interleaved_requests_keep_their_own_ranges_times_and_causes(interpreter):
    script = """
        import asyncio

        @rangemark.traced(args=["id"])
        async def child(id):
            await asyncio.sleep(0)

        @rangemark.traced(args=["id"])
        async def request(id):
            with rangemark.range("query", id=id), rangemark.range("network"):
                await asyncio.sleep(0.02 * (id % 3 + 1))
                rangemark.mark("reply", id=id)
            await asyncio.gather(child(id), asyncio.create_task(child(id)))
            await child(id)

        async def main():
            await asyncio.gather(*map(request, range(20)))
        asyncio.run(main())
    """
    python(script, interpreter=interpreter)
    table = events()
    by_id = {event["id"]: event for event in table}

    def request_of(event):
        while event["cause"] or event["parent"]:
            event = by_id[event["cause"] or event["parent"]]
        return by_id[event["task"] or event["id"]]["args"]["id"]

    for name, kind, count in ("query", "task", 20), ("reply", "mark", 20), ("child", "task", 60):
        found = named(table, name, kind)
        assert len(found) == count and all(request_of(event) == event["args"]["id"] for event in found)
    assert {tuple(ancestors(table, event)) for event in named(table, "reply", "mark")} == {
        ("network", "query", "request")
    }
    assert {event["parent"] for event in named(table, "request")} == {None}
    for query in named(table, "query", "task"):
        assert query["end_ns"] - query["start_ns"] > 0.015e9 * (query["args"]["id"] % 3 + 1)
    assert report()["misuse"] == 0 and not any(event["unfinished"] for event in table)


def test_a_generator_is_not_charged_for_its_consumer_on_any_thread():
    script = """
        import threading

        @rangemark.traced
        def batches():
            with rangemark.range("file"):
                yield
                yield

        generator = batches()
        next(generator)
        with rangemark.range("train"): pass
        thread = threading.Thread(target=next, args=[generator])
        thread.start(); thread.join()
        del generator
    """
    python(script)
    assert tree(events()) == (
        "batches [task]\nbatches\n  file\n  file [task]\ntrain\nbatches\n  file\nbatches\n  file\n"
    )
    assert report()["misuse"] == 0


def test_blocks_end_themselves_in_any_order_and_on_their_own_threads():
    script = """
        import threading, time
        def held(name):
            with rangemark.range("held", which=name):
                yield
        first, second = held("first"), held("second")
        next(first), next(second), first.close(), time.sleep(0.05), second.close()

        shared, barrier = rangemark.range("shared"), threading.Barrier(8)
        def work():
            for _ in range(100):
                with shared, shared:
                    barrier.wait()
        threads = [threading.Thread(target=work) for _ in range(8)]
        [thread.start() for thread in threads], [thread.join() for thread in threads]

        next(stray := held("stray"))
        (thread := threading.Thread(target=stray.close)).start(), thread.join()
    """
    python(script)
    table = events()
    first, second, stray = named(table, "held")
    assert second["end_ns"] - first["end_ns"] > 0.045e9 and stray["unfinished"]
    shapes = collections.Counter(
        (event["tid"], len(ancestors(table, event))) for event in named(table, "shared")
    )
    assert list(shapes.values()) == [100] * 16
    assert "misuse: 1 end with no matching begin" in report()["notes"]


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_workers_of_multiprocessing(method):
    script = f"""
        import multiprocessing

        @rangemark.traced
        def work(link):
            with link.enter(), rangemark.range("inner"): pass

        if __name__ == "__main__":
            with rangemark.range("main"), multiprocessing.get_context("{method}").Pool(2) as pool:
                pool.map(work, [rangemark.link()] * 10)
    """
    python(script)
    table = events()
    assert tree(table).splitlines().count("work") == len(named(table, "inner")) == 10
    assert len(named(table, "main")) == 1 and not any(event["cause"] for event in table)
    assert (report()["lost"], report()["misuse"]) == (0, 0)


def test_the_summary_covers_forks_of_a_parent_that_never_annotates():
    script = """
        import os
        if not os.fork():
            with rangemark.range("child"): pass
            os._exit(0)
        os.wait()
    """
    assert re.search(r"^child +1 ", python(script, {"RANGEMARK": "summary"}).stderr, re.MULTILINE)


def test_cloudpickle_carries_a_traced_function_to_another_process():
    need_module("cloudpickle")
    script = """
        import cloudpickle, subprocess, sys
        from rangemark import mark

        @rangemark.traced(args=["x"])
        def remote(x):
            mark("there")

        load = "import pickle, sys; pickle.load(sys.stdin.buffer)(5)"
        subprocess.run([sys.executable, "-c", load], input=cloudpickle.dumps(remote), check=True)
    """
    python(script)
    assert tree(events(), described) == "remote app {'x': 5}\n  there app {}\n"


def test_pausing_filtering_and_snapshots():
    script = """
        def left_out(): pass
        assert rangemark.traced(left_out) is left_out and not rangemark.enabled()
        step = rangemark.traced("step")(lambda: rangemark.mark("left too"))
        step()
        with rangemark.range("warm-up"):
            rangemark.resume()
            step()
        with rangemark.range("kept"):
            rangemark.pause()
            step()
        rangemark.snapshot("asked for")
    """
    python(
        script,
        RECORD | {"RANGEMARK": "record,paused", "RANGEMARK_FILTER": "-left*", "RANGEMARK_KEEP_LAST": "1M"},
    )
    assert tree(events()) == tree(events(next(Path("trace/snapshots").iterdir()))) == "step\nkept\n"


def test_nothing_leaks():
    script = """
        import sys

        @rangemark.traced(args=["text"])
        def generator(text):
            with rangemark.range("open", text=text), rangemark.link().enter():
                yield

        def work(text):
            with rangemark.range(text, text=text, shape=(1,)), rangemark.task(text) as task, task.enter():
                list(generator(text)), next(generator(text)), rangemark.Domain(text).mark(text, n=2**70)

        def held(turns, text="".join(["te", "xt"])):
            for _ in range(turns):
                work(text)
            return sys.getallocatedblocks(), *map(sys.getrefcount, [text, None, rangemark.Range])

        print(max(abs(after - before) for before, after in zip(held(1000), held(5000))))
    """
    assert int(python(script).stdout) < 100


def test_each_vendor_gets_what_it_gets_from_rust():
    assert python(EVERY_KIND, all_tools()).stderr == ""
    assert re.sub(r"thread \S+ \| ", "", heard("nvtx")) == (
        "push app/request | push db/query i3 | mark db/hit f0.5 | pop db | start 0 app/job i-1 | "
        "push app/job | mark app/on the task | pop app | stop 0 app | push app/linked | pop app | "
        "mark app/depth i7 | mark db/load f0.25 | pop app"
    )
    assert pushes("roctx") == {"request": 1, "query": 1, "job": 1, "linked": 1}


@MODES
def test_torch_compile_makes_one_graph(env):
    need_module("torch")
    done = run(sys.executable, CLIENTS / "python/compiled.py", "aot_eager", "cpu", env=package() | env)
    assert done.stdout == "[1, 1, 1] 2\n" and "rangemark" not in done.stderr
    if env:
        assert tree(events()).endswith("outside\n  step\nloss [counter]\n")


def test_the_types_accept_right_calls_and_refuse_wrong_ones():
    wrong = [
        "rangemark.range(7)",
        "DB.mark('a', items=[])",
        "DB.counter('a', 'b')",
        "load('a')",
        "later(1, 2)",
    ]
    Path("typed.py").write_text(
        "import rangemark\nDB = rangemark.Domain('db')\n"
        "@rangemark.traced\ndef load(n: int) -> int:\n    with DB.range('a', n=n):\n        return n\n"
        "@rangemark.traced('later', domain=DB)\nasync def later(n: int) -> str:\n"
        "    return await rangemark.task('a').wrap(later(n))\n" + "\n".join(wrong)
    )
    done = run(need("mypy"), "--strict", "typed.py", env=package(), status=1)
    lines = {int(line) for line in re.findall(r"^typed.py:(\d+): error", done.stdout, re.MULTILINE)}
    assert lines == set(range(10, 10 + len(wrong))), done.stdout


def test_an_interpreter_that_the_module_does_not_serve_is_told():
    Path("free.py").write_text("import sys; sys.version += ' free-threading build'; import rangemark")
    assert "CPython 3.10 or later" in run(sys.executable, "free.py", env=package(), status=1).stderr
