"""Tasks and links, and running a coroutine or a generator under one, step by step."""

import contextlib
import contextvars
import types
from collections.abc import Awaitable, Callable, Coroutine, Generator
from contextlib import AbstractContextManager
from typing import Any, TypeVar

from . import _native
from ._compiled import replaced_by

Result = TypeVar("Result")
Handle = Callable[[], None]

# The innermost traced coroutine. asyncio copies this into the tasks that it creates, whose cause it is.
_awaiting: contextvars.ContextVar[Handle | None] = contextvars.ContextVar("rangemark", default=None)


class Task:
    """Work that may overlap other work or change thread. It ends at `end`, after `with`, or when dropped."""

    __slots__ = ("_handle",)

    def __init__(self, handle: Handle | None = None) -> None:
        self._handle = handle

    def end(self) -> None:
        """Ends it, on any thread. Only the first call counts."""
        if self._handle is not None:
            self._handle()

    def enter(self) -> AbstractContextManager[None]:
        """For a `with` block: this thread's share of the task, which counts as its busy time."""
        return contextlib.nullcontext() if self._handle is None else _native.enter(self._handle)

    def wrap(self, awaitable: Awaitable[Result]) -> Coroutine[Any, Any, Result]:
        """Enters the task for each step of `awaitable`, and ends it with that. Its cause is `link()`."""
        coroutine = _as_coroutine(awaitable)
        if self._handle is not None:
            _native.caused_here(self._handle)
        return await_in(self, coroutine, has_cause=True)

    def __enter__(self) -> "Task":
        return self

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        if self._handle is not None:
            self._handle()

    def __reduce__(self) -> tuple[Any, ...]:
        return Task, ()


class Link:
    """The range or task on whose behalf something is done. In another process it gives no cause."""

    __slots__ = ("_key",)

    def __init__(self, key: int | None = None) -> None:
        self._key = key

    def enter(self) -> AbstractContextManager[None]:
        """For a `with` block on any thread: this is the cause of what begins in it."""
        return contextlib.nullcontext() if self._key is None else _native.enter(self._key)

    def wrap(self, awaitable: Awaitable[Result]) -> Coroutine[Any, Any, Result]:
        """Enters the link for each step of `awaitable`."""
        coroutine = _as_coroutine(awaitable)
        return coroutine if self._key is None else _await(steps(_native.poll(self._key), coroutine))

    def __reduce__(self) -> tuple[Any, ...]:
        return Link, ()


@replaced_by(_native.link)
def _link_key() -> int | None:
    return None


def link() -> Link:
    """Takes a link to this thread's innermost open range, or to the task that it is running."""
    return Link(_link_key())


async def _await(awaitable: Any) -> Any:
    return await awaitable


def _as_coroutine(awaitable: Any) -> Any:
    if isinstance(awaitable, types.CoroutineType):
        return awaitable
    if not hasattr(awaitable, "__await__"):
        raise TypeError(f"wrap() takes an awaitable, not {type(awaitable).__name__}")
    return _await(awaitable)


def poll_of(task: Task) -> AbstractContextManager[None]:
    return contextlib.nullcontext() if task._handle is None else _native.poll(task._handle)


async def await_in(task: Task, coroutine: Any, has_cause: bool = False) -> Any:
    handle = task._handle
    if handle is None:
        return await coroutine
    outer = _awaiting.get()
    if outer is not None and not has_cause:
        _native.caused_by(handle, outer)
    _awaiting.set(handle)
    try:
        return await steps(_native.poll(handle), coroutine)
    finally:
        handle()
        # The garbage collector may close a coroutine in any context.
        if _awaiting.get() is handle:
            _awaiting.set(outer)


def yield_in(task: Task, generator: Any) -> Generator[Any, Any, Any]:
    if task._handle is None:
        return (yield from generator)
    with task:
        return (yield from steps(_native.poll(task._handle), generator))


@types.coroutine
def steps(poll: AbstractContextManager[None], inner: Any) -> Generator[Any, Any, Any]:
    """Is `yield from inner`, with each step inside `poll`. It keeps nothing that passes through."""
    resume, message = inner.send, [None]
    while True:
        try:
            with poll:
                message.append(resume(message.pop()))
        except StopIteration as stop:
            return stop.value
        try:
            message.append((yield message.pop()))
            resume = inner.send
        except BaseException as error:
            # It is thrown outside this clause, or it would become the context of later exceptions.
            resume = inner.throw
            message.append(error)  # type: ignore[arg-type]
