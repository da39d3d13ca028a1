"""The decorator. With tracing off, or the name filtered out, it gives back the function itself."""

import functools
import types
from collections.abc import Callable, Iterable
from typing import Any, overload

from . import _native
from ._annotations import Domain, annotation
from ._compiled import Function


@overload
def traced(function: Function, /) -> Function: ...
@overload
def traced(
    name: str | None = None, *, domain: Domain | str = "", args: Iterable[str] = ()
) -> Callable[[Function], Function]: ...
def traced(name: Any = None, *, domain: Domain | str = "", args: Iterable[str] = ()) -> Any:
    """Times each call of a function. A coroutine or a generator becomes a task, with a range for each step.

    `name` replaces the function's own, and `args` names the parameters to record.
    """
    if isinstance(domain, Domain):
        domain = domain.name
    if not isinstance(domain, str):
        raise TypeError(f"a domain must be a Domain or a str, not {type(domain).__name__}")
    recorded = (args,) if isinstance(args, str) else tuple(args)
    if name is None or isinstance(name, str):
        return functools.partial(_trace, name, domain, recorded)
    return _trace(None, domain, recorded, name)


def _trace(name: str | None, domain: str, recorded: tuple[str, ...], function: Any) -> Any:
    if isinstance(function, (staticmethod, classmethod)):
        return type(function)(_trace(name, domain, recorded, function.__func__))
    if isinstance(function, type) or not callable(function):
        what = "a class" if isinstance(function, type) else type(function).__name__
        raise TypeError(f"traced() takes a function or a name, not {what}")
    if recorded:
        from ._wrappers import check_parameters

        check_parameters(function, recorded)

    # The place is that of the user's function, below any other decorators.
    inner, depth = function, 0
    while hasattr(inner, "__wrapped__") and depth < 100:
        inner, depth = inner.__wrapped__, depth + 1
    code = inner.__code__ if isinstance(inner, types.FunctionType) else None
    own_name = getattr(function, "__qualname__", type(function).__qualname__).replace("<locals>.", "")
    site = (
        own_name if name is None else name,
        getattr(function, "__module__", None) or "",
        code.co_filename if code else "",
        code.co_firstlineno if code else 0,
        name is None,
    )
    if not _native.can_record(_native.annotation("range", None, domain, *site)):
        return function
    # This imports `inspect`, which takes longer than all the rest of the package.
    from ._wrappers import wrap

    return wrap(function, recorded, lambda kind: annotation(kind, domain, *site))
