"""Keeps annotations from breaking the graph of `torch.compile`, without importing torch.

Its tracer cannot look into native code. For any callable object it follows the `__call__` of the class. That
of our native functions is `_hooks.call_stand_in`, which calls a stand-in that does nothing. The interpreter
itself goes straight to the native code.
"""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])


def replaced_by(native: Any) -> Callable[[Function], Function]:
    """Decorates a stand-in, and gives the native function, with the stand-in's name, signature and help."""

    def replace(stand_in: Function) -> Function:
        functools.update_wrapper(native, stand_in)
        # It is pickled by name, as a function is.
        native.__reduce_ex__ = lambda protocol: stand_in.__qualname__
        result: Function = native
        return result

    return replace
