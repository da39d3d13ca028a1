"""The crate finds an NVTX tool where NVIDIA's header does. A C program on that header is the judge."""

import os
from pathlib import Path

import pytest

from kit import cc, need, need_root, program, run
from kit.vendors import nvtx_flags

PLACES = {
    "for everyone": "/run/nvidia/nvtx",
    "for root": "/run/nvidia/nvtx/user.0",
    "for the user": "/run/user/1000/nvidia/nvtx",
    "nowhere": "/run/nvidia",
}
GETTER = """
int InitializeInjectionNvtx2(void *);
int cuNvtxGetInjectionInitializer(int kind, void **entry) {
    *entry = InitializeInjectionNvtx2;
    return kind != 1;
}
"""


def heard(*argv, env):
    log = Path("nvtx.log")
    log.unlink(missing_ok=True)
    assert run(*argv, env=env).stderr == ""
    return log.exists() and "push" in log.read_text()


@pytest.mark.parametrize("variable", [None, "./."])
@pytest.mark.parametrize("user", [0, 1000])
@pytest.mark.parametrize("place", PLACES)
def test_a_tool_in_the_cuda_driver(place, user, variable):
    """The driver is a stand-in. The file that announces the tool lies in a /run of the test's own."""
    need_root()
    Path("getter.c").write_text(GETTER)
    cc("dispatch/nvtx.c", "getter.c", *nvtx_flags(), output="libcuda.so.1")
    Path("judge.c").write_text(
        '#include <nvtx3/nvToolsExt.h>\nint main() { nvtxRangePushA("a"), nvtxRangePop(); }'
    )
    judge = cc(Path("judge.c").absolute(), *nvtx_flags())
    script = f"""mount -t tmpfs none /run && mkdir -p {PLACES[place]} &&
        touch {PLACES[place]}/nvtx-cuda.yaml &&
        exec unshare --user --map-user={user} "$@" """
    within = [need("unshare"), "--mount", "sh", "-c", script, "sh"]
    env = {
        "LD_LIBRARY_PATH": os.getcwd(),
        "XDG_RUNTIME_DIR": "/run/user/1000",
        "NVTX_INJECTION64_PATH": variable,
    }
    expected = variable is None and place in ("for everyone", "for the user" if user else "for root")
    assert heard(*within, judge, env=env) == expected
    assert heard(*within, program("annotations"), "every-kind", env=env) == expected
