"""Heat in a plate, in Python, Rust, C++ and Fortran with OpenMP. CMakeLists.txt says how to run it."""

import ctypes
import sys
from collections.abc import Callable

import rangemark


@rangemark.traced
def heater() -> float:
    """The temperature of the hot edge. Fortran asks for it at each step."""
    return 100.0


@rangemark.traced(args=["side"])
def simulate(build: str, side: int, heater: Callable[[], float]) -> int:
    with rangemark.range("load"):
        plate, rust = ctypes.CDLL(f"{build}/libplate.so"), ctypes.CDLL(f"{build}/libconverge.so")
    callback = ctypes.CFUNCTYPE(ctypes.c_double)(heater)
    plate.make_plate(side, callback)
    return int(rust.converge(plate.step, ctypes.c_double(0.5), 1000))


if __name__ == "__main__":
    print("settled after", simulate(sys.argv[1], 512, heater), "steps")
