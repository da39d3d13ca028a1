"""CUDA for the tests: the stand-in for either version of CUPTI, or a real GPU."""

import dataclasses
import functools
import tempfile
from pathlib import Path

from kit.build import cc
from kit.tools import need, need_gpu
from kit.traces import record
from kit.vendors import nvtx_flags

_BUILDS = tempfile.TemporaryDirectory()
# Some tests load the stand-in as another user.
Path(_BUILDS.name).chmod(0o755)


@dataclasses.dataclass
class Cuda:
    """tests/clients/cuda/scenarios.cpp, built for one driver, and the variables that lead to that."""

    program: Path
    cupti: Path
    env: dict

    def record(self, *words, flags=(), env=None, **options):
        return record(self.program, *words, flags=["--cuda", *flags], env=self.env | (env or {}), **options)


def header_flags(major):
    return [f"-isystem{folder}" for folder in sorted(need(f"cuda-{major}").glob("nvidia/*/include"))]


@functools.cache
def stand_in(major):
    folder = Path(_BUILDS.name, str(major))
    folder.mkdir(exist_ok=True)
    flags = [*header_flags(major), "-std=c++17", "-ldl"]
    driver = cc("cuda/standin.cpp", *flags, "-Wl,-soname,libcuda.so.1", output=folder / "libcuda.so.1")
    # Its CUPTI has no code of its own: the loader finds the functions in the library that it needs.
    (folder / "cupti.c").touch()
    cupti = cc(folder / "cupti.c", "-Wl,--no-as-needed", driver, output=folder / f"libcupti.so.{major}")
    program = cc("cuda/scenarios.cpp", *nvtx_flags(), *flags, driver, output=folder / "scenarios")
    away_from_toolkits = dict.fromkeys(["CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"])
    return Cuda(program, cupti, {"LD_LIBRARY_PATH": folder} | away_from_toolkits)


@functools.cache
def toolkit():
    need_gpu()
    return need("nvcc").resolve().parents[1]


@functools.cache
def real_gpu():
    root = toolkit()
    flags = [f"-isystem{root}/include", f"-L{root}/lib64/stubs", "-lcuda", "-ldl"]
    program = cc("cuda/scenarios.cpp", *flags, output=Path(_BUILDS.name, "scenarios"))
    copies = [*root.glob("lib64/libcupti.so.1?"), *root.glob("extras/CUPTI/lib64/libcupti.so.1?")]
    return Cuda(program, copies[0], {})


def device_work(table):
    return [event for event in table if event["kind"] in ("kernel", "copy")]


def assert_none_starts_before_its_launch(table):
    by_id = {event["id"]: event for event in table}
    work = device_work(table)
    assert work
    assert [event for event in work if event["start_ns"] < by_id[event["parent"]]["start_ns"]] == []
