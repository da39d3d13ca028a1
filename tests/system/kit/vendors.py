"""Building clients of ITT, roctx and NVTX as their users would, and pointing them at the collector."""

import functools
import json
from pathlib import Path

from kit.build import CC, EMULATOR, cc, collector
from kit.process import run
from kit.tools import ROOT, need

LEGACY_ROCTX = "libroctx64.so.4"


@functools.cache
def intel_source():
    """Intel's C sources, which the ittapi-sys crate carries."""
    metadata = json.loads(run("cargo", "metadata", "--format-version", "1", cwd=ROOT).stdout)
    manifest = next(p["manifest_path"] for p in metadata["packages"] if p["name"] == "ittapi-sys")
    return Path(manifest).parent / "c-library"


def itt_flags():
    """What gives a binary its own copy of ITT's static part, hidden from the others."""
    part = Path("ittnotify.o").absolute()
    include = f"-I{intel_source() / 'include'}"
    if not part.exists():
        source = intel_source() / "src/ittnotify/ittnotify_static.c"
        run(need(CC), "-c", "-fPIC", "-fvisibility=hidden", include, source, "-o", part)
    return [include, part, "-ldl"]


def roctx_flags(soname=LEGACY_ROCTX):
    """What links a binary to roctx. The library that it is linked against is not there at run time."""
    if EMULATOR:
        return [f"-I{need('amd-include')}", collector()]
    folder = Path("link-only").absolute()
    folder.mkdir(exist_ok=True)
    (folder / "versions").write_text("ROCTX_4.1 { global: roctx*; };")
    versions = [f"-Wl,--version-script={folder / 'versions'}"] if soname == LEGACY_ROCTX else []
    library = cc("roctx/link_only.c", f"-Wl,-soname,{soname}", *versions, output=folder / soname)
    return [f"-I{need('amd-include')}", library]


def nvtx_flags():
    """NVIDIA's headers, which are all that there is to NVTX."""
    return [f"-I{need('nvtx-include')}", "-ldl"]


def as_tool(**more):
    """Variables that load the collector as an ITT and NVTX tool, recording into ./trace."""
    hooks = {"INTEL_LIBITTNOTIFY64": collector(), "NVTX_INJECTION64_PATH": collector()}
    return hooks | {"RANGEMARK_OUTPUT": "trace"} | more


def under_valgrind(*argv):
    """A command that fails on any invalid access or use of uninitialised memory."""
    if EMULATOR:
        return argv
    return [need("valgrind"), "--quiet", "--error-exitcode=99", "--fair-sched=yes", *argv]
