"""Ranges, tasks, marks and counters. The bodies here run only under `torch.compile`; see `_compiled`."""

import contextlib
import functools
import os
from contextlib import AbstractContextManager
from typing import Any, SupportsFloat, SupportsIndex

from . import _native
from ._compiled import Function, replaced_by
from ._tasks import Task

Number = SupportsFloat | SupportsIndex
Value = Number | str | bytes | os.PathLike[Any] | tuple[Any, ...] | None

_INERT = {"range": _native.INERT, "task": Task(), "mark": None, "counter": None}


def _in_app(kind: str) -> Any:
    return _native.annotation(kind, _INERT[kind], "")


@replaced_by(_in_app("range"))
def range(name: str, /, **arguments: Value) -> AbstractContextManager[None]:
    """For a `with` block: times it, as a range on this thread."""
    return contextlib.nullcontext()


@replaced_by(_in_app("task"))
def task(name: str, /, **arguments: Value) -> Task:
    """Begins a task: work that may overlap other work, wait for an `await`, or change thread."""
    return Task()


@replaced_by(_in_app("mark"))
def mark(name: str, /, **arguments: Value) -> None:
    """Notes an instant on this thread."""


@replaced_by(_in_app("counter"))
def counter(name: str, value: Number, /) -> None:
    """Notes the present value of a quantity, which timelines draw as a plot."""


def annotation(kind: str, domain: str, *site: object) -> Any:
    """One of those four, in a domain. With a site, it has a fixed name and takes none."""
    native = _native.annotation(kind, _INERT[kind], domain, *site)
    if site:
        # Only a wrapper calls it, so it needs no name or help.
        native.__wrapped__ = _range_at_site if kind == "range" else _task_at_site
    else:
        functools.update_wrapper(native, globals()[kind].__wrapped__)
    native.__reduce_ex__ = lambda protocol: (annotation, (kind, domain, *site))
    return native


def _range_at_site(**arguments: Value) -> AbstractContextManager[None]:
    return contextlib.nullcontext()


def _task_at_site(**arguments: Value) -> Task:
    return Task()


def _in_domain(function: Function, domain: str) -> Function:
    result: Function = annotation(function.__name__, domain)
    return result


class Domain:
    """Groups the annotations of a library. It has its own `range`, `task`, `mark` and `counter`."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.range = _in_domain(range, name)
        self.task = _in_domain(task, name)
        self.mark = _in_domain(mark, name)
        self.counter = _in_domain(counter, name)

    def __repr__(self) -> str:
        return f"Domain({self.name!r})"


@replaced_by(_native.enabled)
def enabled() -> bool:
    """Whether annotations go anywhere at this moment. Use it to skip work that is done only for them."""
    return False


@replaced_by(_native.set_paused)
def _set_paused(paused: bool, /) -> None:
    pass


def pause() -> None:
    """Stops collecting in the whole process, until `resume`. What is open still ends."""
    _set_paused(True)


def resume() -> None:
    """Collects again after `pause`, or after RANGEMARK=record,paused."""
    _set_paused(False)


@replaced_by(_native.snapshot)
def _snapshot(reason: str, /) -> None:
    pass


def snapshot(reason: str) -> None:
    """Keeps what the flight recorder holds now, as a trace of its own."""
    _snapshot(reason)
