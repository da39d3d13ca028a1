"""`rangemark import` on folders as users keep them, and on files that are something else."""

import gzip
import io
import json
import lzma
import shutil
import sqlite3
import tarfile
import zipfile
from pathlib import Path

import pytest

from kit import events, rangemark, rocpd, tree
from kit.samples import everything, timed


def imported(*paths, status=0):
    return rangemark("import", *paths, "-o", "trace", status=status).stderr


def write_run(prefix, *formats, **process):
    """The events of `rocpd.TREE` in these formats, as one run of rocprofv3 leaves them."""
    Path(prefix).parent.mkdir(parents=True, exist_ok=True)
    rocpd.sample(f"{prefix}_results.db", **process)
    rangemark("import", f"{prefix}_results.db", "-o", "source")
    for format_ in formats:
        if format_ != "db":
            rangemark("export", "source", "--format", f"rocprof-{format_}", "-o", prefix)
    if "db" not in formats:
        Path(f"{prefix}_results.db").unlink()
    table = timed(events("source"))
    shutil.rmtree("source")
    return table


def compress(file):
    Path(f"{file}.gz").write_bytes(gzip.compress(Path(file).read_bytes()))


def test_a_folder_of_hosts_with_every_format_counts_each_event_once():
    expected = write_run("in/east/41", "db", "json", "csv")
    expected += write_run("in/west/41", "csv", "db", host="west", at=10_000)
    expected += write_run("in/north/7", "csv", pid=7, host="north", at=20_000)
    config = {"rocprofiler-sdk-tool": [{"metadata": {"pid": 41, "config": {}}}]}
    Path("in/east/41_config.json").write_text(json.dumps(config))
    Path("in/east/41_kernel_stats.csv").write_text("Name,Calls,TotalDurationNs\na,1,2\n")
    Path("in/job.log").write_text('{"step": 1}\n{"step": 2}\n')
    said = imported("in")
    assert timed(events()) == sorted(expected)
    assert tree([event for event in events() if event["host"] == "east"]) == rocpd.TREE
    assert {event["host"] for event in events()} == {"east", "west", "north"}
    assert said.count("repeat the database") == 2 and said.count("\n") == 3

    shutil.rmtree("trace")
    imported(*Path("in").glob("*/*"))
    assert timed(events()) == sorted(expected)


@pytest.mark.parametrize("format_", ["db", "json", "csv"])
@pytest.mark.parametrize("how", ["gzip", "gzip -k", "renamed", "copied file", "copied folder"])
def test_compressed_renamed_and_copied_files_give_the_same(format_, how):
    write_run("in/out", format_)
    rangemark("import", "in", "-o", "original")
    for number, file in enumerate(sorted(Path("in").iterdir())):
        if how.startswith("gzip"):
            compress(file)
        elif how == "copied folder":
            shutil.copytree("in", "in/backup") if number == 0 else None
        else:
            shutil.copy(file, f"in/run ({number})")
        if how in ("gzip", "renamed"):
            file.unlink()
    assert ("count once" in imported("in")) == (how not in ("gzip", "renamed"))
    assert tree(events()) == tree(events("original")) and timed(events()) == timed(events("original"))


def test_json_that_powershell_wrote():
    write_run("out", "json")
    Path("in.json").write_text(Path("out_results.json").read_text(), encoding="utf-16", newline="\r\n")
    imported("in.json")
    assert tree(events()) == rocpd.TREE


@pytest.mark.parametrize("format_", ["db", "json"])
def test_tables_left_by_an_earlier_run_with_the_same_prefix_are_not_lost(format_):
    expected = write_run("in/out", "csv") + write_run("in/out", format_, pid=42, at=10_000)
    assert "repeat" not in imported("in")
    assert timed(events()) == sorted(expected)


def test_a_spoiled_table_gives_way_to_its_runs_database():
    write_run("in/out", "db", "csv")
    with open("in/out_marker_api_trace.csv", "a") as table:
        table.write("MARKER_CORE_API,early,41,41,8,5,6\nMARKER_CORE_API,late,41,41,9,1.5E+15,1.5E+15\n")
    assert "out_results.db is read instead" in imported("in")
    assert tree(events()) == rocpd.TREE


def test_an_excerpt_counts_once_and_overlapping_excerpts_are_refused():
    expected = write_run("in/out", "csv")
    header, *lines = Path("in/out_marker_api_trace.csv").read_text().splitlines(keepends=True)
    Path("in/first.csv").write_text(header + lines[0] + lines[1])
    Path("in/last.csv").write_text(header + lines[1] + lines[2])
    error = imported("in/first.csv", "in/last.csv", status=1)
    assert "1 of the 2 events in in/last.csv are in in/first.csv too" in error
    imported("in")
    assert timed(events()) == sorted(expected)


def test_equal_tables_in_the_folders_of_two_hosts_both_count_with_a_note():
    expected = write_run("in/east/41", "csv")
    shutil.copytree("in/east", "in/west")
    assert "seems to be of another host or process, so both count" in imported("in")
    assert timed(events()) == sorted(2 * expected)


def test_a_run_is_not_appended_again_in_another_format():
    write_run("in/out", "db", "csv")
    imported("in/out_results.db")
    assert "holds this import already" in imported(*Path("in").glob("*.csv"), "--append", status=1)
    write_run("later/out", "csv", at=10_000)
    imported("later", "--append")
    assert len(events()) == 14


def database(*tables):
    connection = sqlite3.connect(":memory:")
    for table in tables:
        connection.execute(f"CREATE TABLE {table} (id)")
    return connection.serialize()


def zipped(name):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(name), "text")
    return file.getvalue()


TABLE = b"Domain,Function,Process_Id,Thread_Id,Start_Timestamp,End_Timestamp\nHIP_API,hipFree,1,1,10,20\n"
TAR = tarfile.TarInfo("out_kernel_trace.csv").tobuf() + TABLE
OTHERS = {
    "rocprof v1's kernels": (
        b'"Index","KernelName","gpu-id","BeginNs","EndNs"\n0,"k",1,5,9\n',
        "rocprof v1 or v2",
    ),
    "rocprof v2's kernels": (
        b"Dispatch_ID,GPU_ID,PID,TID,Kernel_Name,Start_Timestamp,End_Timestamp,Correlation_ID\n1,2,3,3,k,5,9,0\n",
        "rocprof v1 or v2",
    ),
    "rocprof v2's calls": (
        b"Domain,Function,Start_Timestamp,End_Timestamp,Correlation_ID\n",
        "rocprof v1 or v2",
    ),
    "rocprof v2's markers": (b"Domain,ROCTX_ID,Message,Timestamp\n", "rocprof v1 or v2"),
    "rocprof v1's database": (database("HIP", "OPS"), "a database of rocprof v1"),
    "rocprof v1's JSON": (b'{ "traceEvents":[{}\n,{"ph":"M"}]}', "a Chrome trace"),
    "gzipped PyTorch": (gzip.compress(b'{"schemaVersion": 1, "traceEvents": []}'), "a Chrome trace"),
    "a bare array": (b'[{"name": "a", "ph": "X"},', "a Chrome trace"),
    "RPD": (database("rocpd_api", "rocpd_string", "rocpd_metadata"), "the RPD tracer"),
    "Nsight's export": (database("StringIds"), "an SQLite export of NVIDIA Nsight Systems"),
    "Nsight's report": (b"NVIDIA Tegra Profiler Report 2025@1\0", "a report of NVIDIA Nsight Systems"),
    "Nsight's table": (b"Start (ns),Duration (ns),CorrId,Name\n", "a table of NVIDIA Nsight"),
    "another database": (database("users"), "an SQLite database with none of rocprofv3's tables"),
    "counters": (b"Correlation_Id,Kernel_Name,Counter_Name,Counter_Value\n", "has hardware counters"),
    "LFS": (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "a Git LFS pointer"),
    "tar": (TAR, "an archive"),
    "tar.gz": (gzip.compress(TAR), "an archive"),
    "zip": (zipped("out_kernel_trace.csv"), "an archive"),
    "xlsx": (zipped("xl/workbook.xml"), "a spreadsheet's own file"),
    "xz": (lzma.compress(TABLE), "compressed with xz"),
    "a page": (b"\n\n<!DOCTYPE html>\n<html>", "a web page"),
    "nothing": (b"", "is empty"),
}


@pytest.mark.parametrize("kind", OTHERS)
def test_another_kind_of_file_is_called_what_it_is(kind):
    content, description = OTHERS[kind]
    Path("in").mkdir()
    Path("in/1_results.db").write_bytes(content)
    for path in ("in/1_results.db", "in"):
        error = imported(path, status=1)
        assert "in/1_results.db " in error and description in error
        assert not Path("trace").exists()
    Path("in/2_hip_api_trace.csv").write_bytes(TABLE)
    assert description in imported("in")
    assert timed(events()) == [("hipFree", 10, 10)]


@pytest.mark.parametrize(
    ("format_", "description"),
    [
        ("perfetto", "is a Perfetto trace"),
        ("otf2", "is part of an OTF2 archive"),
        ("parquet", "is a Parquet file"),
    ],
)
def test_our_own_trace_and_its_exports_are_called_what_they_are(format_, description):
    everything()
    Path("trace").rename("ours")
    assert "is part of a rangemark trace" in imported("ours", status=1)
    Path("in").mkdir()
    rangemark("export", "ours", "--format", format_, "-o", "in/out")
    assert description in imported("in", status=1)


@pytest.mark.parametrize(
    "content",
    [
        TABLE[:-8],
        gzip.compress(TABLE)[:-12],
        gzip.compress(TABLE + 9000 * TABLE)[:-12],
        b'{"rocprofiler-sdk-tool":[{',
    ],
    ids=["csv", "gzip", "long gzip", "json"],
)
def test_a_cut_off_file_is_refused_even_among_whole_ones(content):
    write_run("in/41", "db")
    Path("in/cut").write_bytes(content)
    error = imported("in", status=1)
    assert "in/cut" in error and "the file is cut off" in error
