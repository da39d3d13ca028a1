"""A copy and a kernel through the SYCL runtime, each inside a roctx range."""

import ctypes
from pathlib import Path

import dpctl
import dpctl.memory
import dpctl.program

roctx = ctypes.CDLL("libroctx64.so")
queue = dpctl.SyclQueue("level_zero:gpu")
host = dpctl.memory.MemoryUSMHost(1 << 16, queue=queue)
device = dpctl.memory.MemoryUSMDevice(1 << 16, queue=queue)
program = dpctl.program.create_program_from_spirv(queue, Path("kernels.spv").read_bytes())

roctx.roctxRangePushA(b"upload")
queue.memcpy_async(device, host, 1 << 16).wait()
roctx.roctxRangePop()

roctx.roctxRangePushA(b"compute")
queue.submit(program.get_sycl_kernel("blur"), [ctypes.c_uint64(5), ctypes.c_uint64(0)], [1024], [64]).wait()
roctx.roctxRangePop()
