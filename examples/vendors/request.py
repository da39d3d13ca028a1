"""Python, two Rust libraries and C on one timeline: `rangemark record -- python request.py FOLDER`.

FOLDER holds libdecode.so and libsolve.so from `cargo build`, and libkernels.so from kernels.c.
"""

import ctypes
import sys

import nvtx

decode, solve, kernels = (
    ctypes.CDLL(f"{sys.argv[1]}/lib{name}.so") for name in ("decode", "solve", "kernels")
)

with nvtx.annotate("request"):
    decode.decode(kernels.read_chunk, solve.check)
    solve.solve(kernels.kernel)
