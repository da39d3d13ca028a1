"""Traced functions behave as untraced ones. Each check gives the same with tracing on and off."""

import asyncio
import contextlib
import copy
import functools
import gc
import inspect
import pickle
import sys
import types
import typing
import weakref

import rangemark
from rangemark import traced

MARKER = object()


def raised(function, *arguments, **keywords):
    try:
        function(*arguments, **keywords)
    except BaseException as error:
        return error
    raise AssertionError("it did not raise")


@traced(args=["a", "rest", "c", "more"])
def everything(a: "int", /, b=MARKER, *rest, c, d: "Shape" = 4, **more) -> tuple:
    """The help."""
    return a, b, rest, c, d, more


class Base:
    def area(self):
        return 1


class Shape(Base):
    @traced
    def area(self, __scale=2):
        return super().area() * __scale

    @traced
    @staticmethod
    def static(x):
        return x

    @traced
    @classmethod
    def make(cls):
        return cls

    @classmethod
    @traced
    def make_too(cls):
        return cls

    @property
    @traced
    def size(self):
        return 3

    @traced
    @functools.cache  # noqa: B019
    def cached(self, x):
        return x


def passes_through(function):
    @functools.wraps(function)
    def wrapper(*arguments, **keywords):
        return function("injected", *arguments, **keywords)

    return wrapper


@traced(args="x")
@passes_through
def injected(first, x=0):
    return first, x


@traced
@functools.cache
def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def test_names_and_signatures():
    assert (everything.__name__, everything.__doc__, everything.__module__) == (
        "everything",
        "The help.",
        __name__,
    )
    assert Shape.area.__qualname__ == "Shape.area" and inspect.isfunction(everything)
    assert inspect.getfullargspec(everything)[:6] == (
        ["a", "b"],
        "rest",
        "more",
        (MARKER,),
        ["c", "d"],
        {"d": 4},
    )
    assert typing.get_type_hints(everything) == {"a": int, "d": Shape, "return": tuple}
    assert "The help" in inspect.getsource(everything)
    assert everything(1, c=3) == (1, MARKER, (), 3, 4, {})
    assert everything([], 2, 3, c=MARKER, a=5) == ([], 2, (3,), MARKER, 4, {"a": 5})
    assert str(raised(everything, 1)) == "everything() missing 1 required keyword-only argument: 'c'"
    assert traced(lambda x: x + 1)(1) == 2


def test_methods_and_other_callables():
    shape = Shape()
    assert (shape.area(), Shape.area(shape, 3), shape.static(5), shape.size, shape.cached(6)) == (
        2,
        3,
        5,
        3,
        6,
    )
    assert shape.make() is Shape.make() is shape.make_too() is Shape
    assert injected(1) == ("injected", 1) and isinstance(raised(injected, 1, 2, 3), TypeError)
    assert fibonacci(10) == 55 and fibonacci.cache_info().misses == 11 and fibonacci.__name__ == "fibonacci"
    assert (
        traced(functools.partial(max, 1))(2) == 2 and traced(len)("abc") == 3 and traced(shape.area)(4) == 4
    )
    assert type("Holder", (), {"length": traced(len)})().length("ab") == 2


def test_pickling():
    for named in everything, Shape.area, fibonacci, rangemark.range, rangemark.enabled:
        assert pickle.loads(pickle.dumps(named)) is named is copy.deepcopy(named)
    assert pickle.loads(pickle.dumps(Shape().area))() == 2
    assert pickle.loads(pickle.dumps(traced(len)))("a") == 1
    domain, link, task = pickle.loads(
        pickle.dumps((rangemark.Domain("db"), rangemark.link(), rangemark.task("t")))
    )
    with link.enter(), task, domain.range("unpickled"):
        assert repr(domain) == "Domain('db')"


def test_exceptions():
    @traced
    def fails(error):
        with rangemark.range("inner"), rangemark.task("task"):
            raise error

    for error in ValueError(), KeyboardInterrupt(), StopIteration(), GeneratorExit():
        assert raised(fails, error) is error and error.__context__ is None


@traced
def echo(log, first):
    try:
        while first != "stop":
            try:
                first = yield first
            except ValueError:
                first = "caught"
            log.append(sys.exc_info()[0])
        return "result"
    finally:
        log.append("finally")


def test_generators():
    assert inspect.isgeneratorfunction(echo) and isinstance(raised(echo), TypeError)
    log = []
    generator = echo(log, 1)
    assert inspect.isgenerator(generator) and generator.__name__ == "echo"
    assert (next(generator), generator.send(2), generator.throw(ValueError())) == (1, 2, "caught")
    assert raised(generator.send, "stop").value == "result" and log == [None, None, None, "finally"]
    for finish in lambda: generator.close(), lambda: raised(generator.throw, KeyError()):
        log.clear()
        next(generator := echo(log, 1))
        finish()
        assert log == ["finally"]

    @contextlib.contextmanager
    @traced
    def managed():
        with contextlib.suppress(KeyError):
            yield 7

    with managed() as seven:
        raise KeyError
    assert seven == 7


def test_nothing_that_was_given_or_yielded_is_kept():
    @traced
    def shapes(given):
        del given
        while True:
            yield Shape()

    @traced
    async def later():
        while True:
            yield Shape()

    async def first(generator):
        return weakref.ref(await anext(generator))()

    given = weakref.ref(shape := Shape())
    generator = shapes(shape)
    del shape
    assert weakref.ref(next(generator))() is None and asyncio.run(first(later())) is None
    assert given() is None


@traced
async def fetch(log, seconds):
    try:
        with rangemark.range("waiting"):
            await asyncio.sleep(seconds)
        return seconds
    finally:
        await asyncio.sleep(0)
        log.append("finally")


def test_coroutines():
    @traced
    @types.coroutine
    def legacy():
        yield
        return "legacy"

    async def main():
        log = []
        assert await asyncio.gather(fetch(log, 0), legacy()) == [0, "legacy"]
        started, unstarted = asyncio.create_task(fetch(log, 60)), fetch(log, 60)
        await asyncio.sleep(0)
        unstarted = asyncio.create_task(unstarted)
        started.cancel(), unstarted.cancel()
        await asyncio.wait([started, unstarted])
        assert started.cancelled() and log == ["finally"] * 2
        future = asyncio.ensure_future(fetch(log, 0))
        assert await rangemark.task("task").wrap(future) == await rangemark.link().wrap(fetch(log, 0)) == 0

    assert inspect.iscoroutinefunction(fetch) and isinstance(raised(fetch), TypeError)
    coroutine = fetch([], 0)
    assert inspect.iscoroutine(coroutine) and coroutine.__qualname__ == "fetch"
    coroutine.close()
    asyncio.run(main())


@traced
async def stream(log):
    try:
        sent = yield 1
        await asyncio.sleep(0)
        try:
            yield sent
        except ValueError:
            yield "caught"
    finally:
        await asyncio.sleep(0)
        log.append("finally")


def test_asynchronous_generators():
    async def main():
        asyncio.get_running_loop().set_exception_handler(lambda loop, context: log.append(context))
        assert [item async for item in stream(log)] == [1, None]
        generator = stream(log)
        assert [await anext(generator), await generator.asend(2), await generator.athrow(ValueError())] == [
            1,
            2,
            "caught",
        ]
        await generator.aclose()
        # The loop closes one that is dropped, and one that is left open.
        await anext(stream(log))
        await asyncio.sleep(0.01)
        kept.append(stream(log))
        await anext(kept[0])

    log, kept = [], []
    assert inspect.isasyncgenfunction(stream)
    asyncio.run(main())
    assert log == ["finally"] * 4, log


def test_blocks():
    block = rangemark.range("reused", n=1)
    with contextlib.ExitStack() as stack, block as nothing, block:
        assert stack.enter_context(rangemark.range("stacked")) is nothing is None
    assert isinstance(block, rangemark.Range)
    assert list(inspect.signature(rangemark.range).parameters) == ["name", "arguments"]
    assert "with" in rangemark.Domain("db").range.__doc__


for name, test in list(globals().items()):
    if name.startswith("test_"):
        test()
        gc.collect()
        print(name)
