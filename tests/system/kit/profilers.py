"""The vendors' profilers: Intel's reference collector, and stand-ins that log each call."""

import collections
import re
from pathlib import Path

from kit.build import cc
from kit.tools import need
from kit.vendors import intel_source

SDK, SDK_6, LEGACY = "librocprofiler-sdk-roctx.so.1", "librocprofiler-sdk-roctx.so.0", "libroctx64.so.4"
ROCPROFV3 = {"ROCP_TOOL_LIBRARIES": "librocprofiler-sdk-tool.so", "ROCPROF_MARKER_API_TRACE": "1"}
ROCPROF = {"HSA_TOOLS_LIB": "libroctracer_tool.so", "ROCTRACER_DOMAIN": "hip:roctx"}


def itt_tool(source="dispatch/itt.c"):
    includes = [f"-I{intel_source() / folder}" for folder in ("include", "src/ittnotify")]
    library = cc(source, *includes, output="libitt.so")
    return {"INTEL_LIBITTNOTIFY64": library, "INTEL_LIBITTNOTIFY_LOG_DIR": Path.cwd()}


def reference_collector():
    return itt_tool(intel_source() / "src/ittnotify_refcol/itt_refcol_impl.c")


def nvtx_tool(*flags):
    library = cc("dispatch/nvtx.c", f"-I{need('nvtx-include')}", *flags, output="libnvtx.so")
    return {"NVTX_INJECTION64_PATH": library}


def roctx_library(soname=SDK):
    flags = ["-DWITH_AMD_HEADER", f"-I{need('amd-include')}"] if soname == LEGACY else ["-DSDK"]
    return cc("dispatch/roctx.c", f"-Wl,-soname,{soname}", *flags, output=soname)


def roctx_tool(soname=SDK):
    return {"LD_LIBRARY_PATH": roctx_library(soname).parent} | (ROCPROF if soname == LEGACY else ROCPROFV3)


def all_tools():
    return itt_tool() | nvtx_tool() | roctx_tool()


def log(backend):
    path = Path(f"{backend}.log")
    return path.read_text().splitlines() if path.exists() else []


def heard(backend):
    return " | ".join(line for line in log(backend) if line != "thread annotations")


def reference_log():
    [path] = Path().glob("libittnotify_refcol*.log")
    return path.read_text()


def pushes(backend):
    names = [re.split("[ /:]", line)[-1] for line in log(backend) if line.startswith("push")]
    assert len(names) == sum(line.startswith("pop") for line in log(backend))
    return collections.Counter(names)
