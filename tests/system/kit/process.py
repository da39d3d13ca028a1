"""Running programs, apart from whatever profiler or job the tests themselves run under."""

import os
import shlex
import subprocess

_PREFIXES = tuple(
    "RANGEMARK INTEL_ NVTX_ CUDA_INJECTION ROCP ROCTRACER ROCM_ HSA_ ZE_ LD_PRELOAD NEXTEST NO_COLOR "
    "CLICOLOR COLUMNS OMPI_ PMI MV2_ MPI_ PALS_ FLUX_ SLURM_ TORCHELASTIC RANK WORLD_SIZE LOCAL_RANK".split()
)


def clean_env(**extra):
    """This environment without profilers' and launchers' variables, plus `extra` (None removes one)."""
    env = {name: value for name, value in os.environ.items() if not name.startswith(_PREFIXES)}
    return {name: str(value) for name, value in (env | extra).items() if value is not None}


def run(*argv, env=None, status=0, timeout=300, **options):
    """Runs a command with `env` added to a clean environment, and checks its status unless that is None."""
    argv = [str(word) for word in argv]
    options = {"text": True, "errors": "backslashreplace"} | options if options.get("text", True) else options
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    done = subprocess.run(argv, env=clean_env(**env or {}), capture_output=True, timeout=timeout, **options)
    assert status in (None, done.returncode), (
        f"{shlex.join(argv)} ended with {done.returncode}, not {status}\n"
        f"--- stdout\n{done.stdout[-4000:]}\n--- stderr\n{done.stderr[-8000:]}"
    )
    return done
