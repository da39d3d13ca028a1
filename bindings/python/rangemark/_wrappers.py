"""What a traced function is replaced by.

The wrapper is compiled from a template, with the function's own parameters. So it is a real function of the
same sort, which `inspect`, `pickle`, frameworks and `torch.compile` take for the original. A wrong call fails
at once, even for a coroutine or a generator, and a right one builds no tuple or dictionary.
"""

import functools
import inspect
import sys
import textwrap
import types
from collections.abc import Callable
from typing import Any

from . import _hooks, _tasks

# The names are unlike any parameter's. `_rm_begin` gives a range or a task, and `_rm_call` is the function.
_OUTER = """
def outer(_rm_call, _rm_begin, _rm_values, _rm_value, _rm_first_step, _rm_tasks):{}
    return wrapper
"""
_FUNCTION = """
def wrapper({parameters}):
    with _rm_begin({recorded}):
        return _rm_call({arguments})
"""
# These last long, so they let go of the arguments, which the function may want to free.
_COROUTINE = """
async def wrapper({parameters}):
    _rm_inner = _rm_tasks.await_in(_rm_begin({recorded}), _rm_call({arguments}))
    del ({names})
    return await _rm_inner
"""
_GENERATOR = """
def wrapper({parameters}):
    _rm_inner = _rm_tasks.yield_in(_rm_begin({recorded}), _rm_call({arguments}))
    del ({names})
    return (yield from _rm_inner)
"""
# There is no `yield from` for these.
_ASYNC_GENERATOR = """
async def wrapper({parameters}):
    with _rm_begin({recorded}) as _rm_task:
        _rm_inner, _rm_poll = _rm_call({arguments}), _rm_tasks.poll_of(_rm_task)
        del ({names})
        _rm_next = _rm_first_step(_rm_inner)
        while True:
            try:
                _rm_item = [await _rm_tasks.steps(_rm_poll, _rm_next)]
            except StopAsyncIteration:
                return
            try:
                _rm_next = _rm_inner.asend((yield _rm_item.pop()))
            except BaseException as _rm_error:
                _rm_next = _rm_inner.athrow(_rm_error)
"""
_TEMPLATES = {
    inspect.CO_COROUTINE: _COROUTINE,
    inspect.CO_GENERATOR: _GENERATOR,
    inspect.CO_ASYNC_GENERATOR: _ASYNC_GENERATOR,
}
_ANY_CALL = (lambda *_rm_positional, **_rm_keywords: None).__code__


def _signature(function: Any) -> inspect.Signature:
    if sys.version_info >= (3, 14):
        # It would otherwise evaluate the annotations, which may name what does not exist yet.
        import annotationlib

        return inspect.signature(function, annotation_format=annotationlib.Format.STRING)
    return inspect.signature(function)


def check_parameters(function: Any, recorded: tuple[str, ...]) -> None:
    parameters = _signature(function).parameters
    for name in recorded:
        if name not in parameters:
            raise TypeError(
                f"traced() cannot record {name!r}: the parameters are {', '.join(parameters) or 'none'}"
            )


def wrap(function: Any, recorded: tuple[str, ...], annotation: Callable[[str], Any]) -> Any:
    """`annotation` makes the native function that begins a "range" or a "task"."""
    is_function = isinstance(function, types.FunctionType)
    # By its code, since a function that is only marked as a coroutine function does its work when called.
    flags = getattr(getattr(function, "__code__", None), "co_flags", 0)
    template = next((template for flag, template in _TEMPLATES.items() if flags & flag), _FUNCTION)
    # What another decorator has made may take other arguments than it claims.
    is_plain = is_function and not hasattr(function, "__wrapped__") and not hasattr(function, "__signature__")
    outer = _compiled(template, function.__code__ if is_plain else _ANY_CALL, recorded)
    # With the function's globals, annotations that are strings still resolve.
    wrapper = types.FunctionType(outer, function.__globals__ if is_function else globals())(
        function,
        annotation("range" if template is _FUNCTION else "task"),
        functools.partial(_bound, _signature(function) if recorded else None, recorded),
        _recordable,
        _first_step,
        _tasks,
    )
    if not is_function:
        return _TracedCallable(function, wrapper)

    if is_plain:
        wrapper.__defaults__, wrapper.__kwdefaults__ = function.__defaults__, function.__kwdefaults__
    flags = wrapper.__code__.co_flags | flags & inspect.CO_ITERABLE_COROUTINE
    wrapper.__code__ = wrapper.__code__.replace(co_name=function.__name__, co_flags=flags)
    return functools.update_wrapper(wrapper, function)


# A nested function is decorated anew at each call of the one around it.
@functools.lru_cache(maxsize=1024)
def _compiled(template: str, code: types.CodeType, recorded: tuple[str, ...]) -> types.CodeType:
    """The code of a function that makes the wrapper for a function with the parameters of `code`."""
    bare = inspect.signature(
        types.FunctionType(code, {}, closure=(types.CellType(),) * len(code.co_freevars))
    )
    values = [f"{name}=_rm_value({name})" for name in recorded]
    if recorded and code is _ANY_CALL:
        values = ["**_rm_values(_rm_positional, _rm_keywords)"]
    source = template.format(
        parameters=str(bare)[1:-1],
        arguments=", ".join(map(_passed, bare.parameters.values())),
        names=", ".join(bare.parameters),
        recorded=", ".join(values),
    )
    made: dict[str, Any] = {}
    exec(compile(_OUTER.format(textwrap.indent(source, "    ")), "<rangemark.traced>", "exec"), made)
    outer: types.CodeType = made["outer"].__code__
    return outer


def _passed(parameter: inspect.Parameter) -> str:
    if parameter.kind == parameter.KEYWORD_ONLY:
        return f"{parameter.name}={parameter.name}"
    return str(parameter)


def _recordable(value: object) -> object:
    """A caller may pass anything, and that must not raise only when tracing is on."""
    return value if _hooks.is_recordable(value) else f"<{type(value).__name__}>"


def _bound(signature: Any, recorded: tuple[str, ...], positional: Any, keywords: Any) -> dict[str, object]:
    try:
        bound = signature.bind(*positional, **keywords)
    except TypeError:
        return {}
    bound.apply_defaults()
    return {name: _recordable(bound.arguments[name]) for name in recorded}


def _first_step(generator: Any) -> Any:
    """Hides an asynchronous generator from the event loop, which would close it and its wrapper at once."""
    hooks = sys.get_asyncgen_hooks()
    sys.set_asyncgen_hooks(firstiter=None, finalizer=lambda _: None)
    try:
        return generator.asend(None)
    finally:
        sys.set_asyncgen_hooks(*hooks)


class _TracedCallable:
    """For a callable that is no function, as `functools.cache` makes. It keeps its attributes."""

    def __init__(self, function: Any, wrapper: Any) -> None:
        self.__wrapped__ = function
        self._rm_wrapper = wrapper
        functools.update_wrapper(self, function, updated=())

    def __call__(self, /, *positional: Any, **keywords: Any) -> Any:
        return self._rm_wrapper(*positional, **keywords)

    def __getattr__(self, name: str) -> Any:
        if name in ("__wrapped__", "__copy__", "__deepcopy__"):
            raise AttributeError(name)
        return getattr(self.__wrapped__, name)

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        inner = self.__wrapped__
        binds = hasattr(type(inner), "__get__") and not isinstance(inner, types.MethodType)
        return types.MethodType(self, instance) if binds and instance is not None else self

    def __reduce__(self) -> Any:
        # It is pickled by name if it has taken the callable's place, and otherwise as that callable.
        found: Any = sys.modules.get(self.__module__)
        name = getattr(self, "__qualname__", "")
        for part in name.split("."):
            found = getattr(found, part, None)
        return name if found is self else (_same, (self.__wrapped__,))


def _same(function: Any) -> Any:
    return function
