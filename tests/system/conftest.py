"""Every test runs in an empty folder of its own, and no test is skipped in silence."""

import os

import pytest

pytest.register_assert_rewrite("kit")


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _fail_skip_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _fail_skip_in_ci((yield))


def _fail_skip_in_ci(report):
    if (
        report.skipped
        and os.environ.get("CI") == "true"
        and "needs an NVIDIA GPU" not in str(report.longrepr)
    ):
        report.outcome = "failed"
        report.longrepr = f"CI skips nothing but what needs a GPU: {report.longrepr}"
    return report


def pytest_terminal_summary(terminalreporter):
    if skipped := terminalreporter.stats.get("skipped"):
        terminalreporter.section(f"{len(skipped)} CHECKS WERE LEFT OUT", "!", yellow=True, bold=True)
        for report in skipped:
            terminalreporter.line(f"{report.nodeid}: {report.longrepr[2]}")


@pytest.fixture(scope="session")
def rocm(tmp_path_factory):
    """A folder with the stand-in HIP runtime in lib/, and a `program` that uses it."""
    from kit import cc, need

    root = tmp_path_factory.mktemp("rocm")
    (root / "lib").mkdir()
    name = "librocprofiler-sdk.so.1"
    headers = ["-D__HIP_PLATFORM_AMD__", "-isystem", need("amd-include")]
    runtime = cc("hip/runtime.cpp", *headers, f"-Wl,-soname,{name}", output=root / "lib" / name)
    cc("hip/program.c", runtime, f"-Wl,-rpath,{runtime.parent}", output=root / "program")
    return root
