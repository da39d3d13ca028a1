"""What the native module leaves to Python: above all, values that are not plain built-in ones."""

import operator
import os
import sys
from typing import Any


def name(text: object) -> bytes:
    if not isinstance(text, str):
        raise TypeError(f"a name must be a str, not {type(text).__name__}")
    return str.encode(text, errors="backslashreplace")


def _is_number(value: object) -> bool:
    return hasattr(type(value), "__index__") or hasattr(type(value), "__float__")


def check_number(value: object) -> None:
    if not _is_number(value):
        raise TypeError(f"a counter's value must be a number, not {type(value).__name__}")


def is_recordable(value: object) -> bool:
    return (
        value is None or isinstance(value, (int, float, str, bytes, tuple, os.PathLike)) or _is_number(value)
    )


def check_argument(key: str, value: object) -> None:
    if not is_recordable(value):
        types = "a number, bool, str, bytes, path, tuple or None"
        raise TypeError(f"argument {key!r} must be {types}, not {type(value).__name__}")


def value(given: Any) -> int | float | bytes:
    """What to record. A value that cannot be converted, such as an array, gives its type."""
    try:
        if isinstance(given, (bytes, os.PathLike)):
            return bytes(os.fsencode(given))
        if isinstance(given, str) or not _is_number(given):
            return name(given if isinstance(given, str) else str(given))
        try:
            number = operator.index(given)
        except (TypeError, RuntimeError):
            # A tensor that needs a gradient warns of float(), and not of item().
            return float(given.item() if hasattr(given, "item") else given)
        return int(number) if -(2**63) <= number < 2**64 else float(number)
    except Exception:
        return name(f"<{type(given).__name__}>")


def thread_name() -> bytes | None:
    """None for the main thread, which keeps the program's name."""
    try:
        threading = sys.modules["threading"]
        thread = threading.current_thread()
        return None if thread is threading.main_thread() else name(thread.name)
    except Exception:
        return None


def task(inert: Any, handle: object) -> object:
    """A `Task` around a native handle. `inert` is one with none."""
    return type(inert)(handle)


def call_stand_in(self: Any, /, *positional: Any, **keywords: Any) -> Any:
    """What `torch.compile` takes a call of a native function to be; see `_compiled`."""
    return self.__wrapped__(*positional, **keywords)
