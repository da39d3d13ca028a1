"""Where the tools that scripts/setup installs are, and what happens when one is missing."""

import importlib.util
import os
import shutil
import sysconfig
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3]
CLIENTS = ROOT / "tests/clients"

_USER_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
_CACHE = Path(os.environ.get("RANGEMARK_TEST_CACHE", _USER_CACHE / "rangemark-tests"))
_SITE = Path(sysconfig.get_path("purelib"))
_LIB = Path("/usr/lib", sysconfig.get_config_var("MULTIARCH") or "")

# Tools that are not programs on PATH.
_PLACES = {
    "amd-include": _CACHE / "amd-include",
    "cuda-12": _CACHE / "cuda-12",
    "cuda-13": _CACHE / "cuda-13",
    "cupy": _SITE / "cupy_backends",
    "flamegraph.pl": Path("/usr/share/perl5/Devel/NYTProf/flamegraph.pl"),
    "level-zero-new": _CACHE / "conda/level-zero/lib",
    "level-zero-old": _LIB / "libze_loader.so.1",
    "level-zero-include": Path("/usr/include/level_zero"),
    "intel-gpu-driver": _LIB / "libze_intel_gpu.so.1",
    "nvtx-include": _SITE / "nvidia/cu13/include",
    "onednn": _LIB / "libdnnl.so",
    "openmp": _LIB / "libomp.so.5",
    "perfetto-ui": _CACHE / "perfetto-ui",
    "python3.10": _CACHE / "conda/python-3.10/bin/python",
    "python3.14": _CACHE / "conda/python-3.14/bin/python",
    "python3.12": _CACHE / "conda/python-3.12/bin/python",
    "rocprofv3-files": Path(os.environ.get("RANGEMARK_TEST_DATA", ROOT.parent / "shared/data")) / "rocprofv3",
    "windows-python": _CACHE / "conda/windows-python",
    "tbb": _LIB / "libtbb.so",
}


def need(tool):
    """The path of a tool named above, or of a program on PATH. Skips the test if it is missing."""
    path = _PLACES.get(tool) or shutil.which(tool)
    if not path or not Path(path).exists():
        pytest.skip(f"{tool} is not installed")
    return Path(path)


def need_module(name):
    """Skips the test unless this Python has the module, which is not imported."""
    if importlib.util.find_spec(name) is None:
        pytest.skip(f"the Python module {name} is not installed")


def need_gpu():
    """Skips a test that needs an NVIDIA GPU, which is the one thing that CI may lack."""
    if not Path("/dev/nvidiactl").exists():
        pytest.skip("needs an NVIDIA GPU")


def need_root():
    """Skips a test that makes namespaces or mounts, or changes user."""
    if os.geteuid() != 0:
        pytest.skip("needs root")
