"""Starts Level Zero through ctypes, as Python libraries do, and prints what it was told."""

import ctypes
import sys

loader = ctypes.CDLL(sys.argv[1])
result = loader.zeInit(0)
count = ctypes.c_uint32()
if result == 0:
    loader.zeDriverGet(ctypes.byref(count), None)
print(hex(result), count.value)
