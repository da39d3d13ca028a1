"""A real SYCL client on Intel's real driver. Its runtime is too large for the default tests, so:

python3 -m venv /tmp/sycl && /tmp/sycl/bin/pip install dpctl==0.22.1
SYCL_VENV=/tmp/sycl scripts/test tests/system/sycl_check.py
"""

import os
from pathlib import Path

from kit import CLIENTS, ancestors, events, record, report
from kit.level_zero import intel_driver_env, loader_file


def test_sycl_calls_are_traced_under_their_ranges():
    venv = Path(os.environ["SYCL_VENV"])
    env = intel_driver_env("1.33") | {"ONEAPI_DEVICE_SELECTOR": "level_zero:*"}
    env["LD_LIBRARY_PATH"] = f"{loader_file('1.33').parent}:{venv / 'lib'}"
    record(venv / "bin/python", CLIENTS / "level_zero/sycl.py", flags=["--level-zero"], env=env)
    table = events()
    calls = {event["name"]: event for event in table}
    assert ancestors(table, calls["zeCommandListAppendMemoryCopy"]) == ["upload"]
    assert ancestors(table, calls["zeCommandListAppendLaunchKernel"]) == ["compute"]
    assert calls["zeCommandListAppendLaunchKernel"]["args"] == {"kernel": "blur"}
    assert report()["lost"] == 2, "in this mode the driver runs nothing, so it times nothing"
