"""Runs examples/mixed with a heater that launches a kernel. The argument is the folder of its libraries."""

import sys

import cupy
import main
import rangemark

warm = cupy.RawKernel('extern "C" __global__ void warm() {}', "warm")


@rangemark.traced
def heater():
    warm((1,), (1,), ())
    return 100.0


steps = main.simulate(sys.argv[1], 64, heater)
cupy.cuda.Device().synchronize()
print("settled after", steps)
