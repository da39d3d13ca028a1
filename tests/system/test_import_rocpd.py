"""`rangemark import` on rocpd databases, and on the tables that `rocpd convert` makes of them."""

import gzip
import json
import shutil
import sys
from pathlib import Path

import pytest

from kit import command, events, rangemark, report, rocpd, rocprof, rows, run, tree
from kit.rocpd import TREE, Database

REGIONS = "Guid,Domain,Function,Process_Id,Thread_Id,Correlation_Id,Start_Timestamp,End_Timestamp\n"
COPIES = (
    "Guid,Kind,Direction,Source_Agent_Id,Destination_Agent_Id,Correlation_Id,Start_Timestamp,End_Timestamp\n"
)


def imported(*paths, status=0):
    return rangemark("import", *paths, "-o", "trace", status=status).stderr


def contents(folder):
    files = [folder, *Path(folder).iterdir()]
    return {file: (file.stat().st_mtime_ns, file.is_file() and file.read_bytes()) for file in files}


@pytest.mark.parametrize("texts_as_names", [False, True])
def test_a_database_gives_all_that_it_knows(texts_as_names):
    rocpd.sample("41_results.db", texts_as_names=texts_as_names)
    assert imported("41_results.db") == "rangemark: imported 7 events into trace\n"
    table = events()
    assert tree(table) == TREE
    assert {(event["host"], event["pid"], event["tid"]) for event in table} == {("east", 41, 41)}
    (kernel,), (copy,) = ([event for event in table if event["kind"] == kind] for kind in ("kernel", "copy"))
    assert [kernel[key] for key in ("start_ns", "end_ns", "device", "queue")] == [
        300,
        1300,
        "Agent 1",
        "queue 5",
    ]
    sizes = dict(zip(rocpd.SIZES.split(), (64, 2, 1, 4096, 6, 3), strict=True))
    assert kernel["args"] == sizes | {
        "stream": 7,
        "kernel_id": 1,
        "dispatch_id": 9,
        "group_segment_size": 512,
        "private_segment_size": 32,
        "sgpr_count": 16,
        "vgpr_count": 8,
        "accum_vgpr_count": 4,
    }
    assert copy["args"] == {"stream": 7, "bytes": 4096, "src_agent": 0, "dst_agent": 1, "direction": "H2D"}

    rangemark("export", "trace", "--format", "rocprof-json", "-o", "out")
    (process,) = rocprof.processes("out_results.json")
    assert process["metadata"]["command"] == ["train"]
    agents = [(agent["node_id"], agent["name"], agent["cu_count"]) for agent in process["agents"]]
    assert agents == [(0, "Example CPU", 0), (2, "gfx942", 304)]


def test_ranks_with_equal_pids_and_times_count_once_each_in_a_merged_database_and_beside_it():
    for host in ("east", "west"):
        Path(f"in/{host}").mkdir(parents=True)
        rocpd.sample(f"in/{host}/41_results.db", host=host)
        rocpd.sample("in/merged.db", host=host)
    for paths in (["in/merged.db"], ["in/east", "in/west"], ["in"]):
        assert "imported 14 events" in imported(*paths)
        for host in ("east", "west"):
            assert tree([event for event in events() if event["host"] == host]) == TREE
        shutil.rmtree("trace")


def test_converted_ranks_are_told_apart_by_guid():
    regions, copies = REGIONS, COPIES
    for rank, (guid, duration) in enumerate([("aa-1", 1000), ("bb-2", 2000)]):
        pid, at = 100 + rank, 5000 + 7 * rank
        regions += f"{guid},MARKER_CORE_RANGE_API,upload{rank},{pid},{pid},1,{at},{at + 9000}\n"
        regions += f"{guid},HIP_RUNTIME_API_EXT,hipMemcpyAsync,{pid},{pid},2,{at + 30},{at + 40}\n"
        copies += (
            f"{guid},MEMORY_COPY,MEMORY_COPY_HOST_TO_DEVICE,CPU 0,GPU 0,2,{at + 50},{at + 50 + duration}\n"
        )
    Path("out_regions_trace.csv").write_text(regions)
    Path("out_memory_copy_trace.csv").write_text(copies)
    agents = "aa-1,0,CPU\naa-1,4,GPU\nbb-2,0,CPU\nbb-2,5,GPU\n"
    Path("out_agent_info.csv").write_text("Guid,Logical_Node_Id,Agent_Type\n" + agents)
    imported(".")
    assert [rows()[name]["device_ns"] for name in ("upload0", "upload1")] == [1000, 2000]
    places = [(event["pid"], event["device"]) for event in events() if event["kind"] == "copy"]
    assert places == [(100, "Agent 4"), (101, "Agent 5")]


def test_a_database_beside_its_conversion_counts_once_and_has_the_texts():
    guid = rocpd.sample("41_results.db")
    Path("rocpd-output-data").mkdir()
    Path("rocpd-output-data/out_regions_trace.csv").write_text(
        REGIONS + f"{guid},MARKER_CORE_RANGE_API,roctxThreadRangeA,41,41,1,100,900\n"
    )
    said = imported(".")
    assert "repeat the database" in said and "texts" not in said
    assert tree(events()) == TREE
    said = rangemark("import", "rocpd-output-data", "-o", "alone").stderr
    assert "`rocpd convert` has left out the markers' texts" in said


@pytest.mark.parametrize("state", ["plain", "closed WAL", "open WAL", "journal", "gzip", "gzipped WAL"])
def test_committed_rows_are_read_and_the_folder_is_left_alone(state):
    Path("live").mkdir()
    folder = Path("my ?runs #1 100%")
    with Database("live/41_results.db") as database:
        database.sql.commit()
        if "WAL" in state:
            database.run("PRAGMA journal_mode = WAL")
        database.fill()
        database.sql.commit()
        if state == "journal":
            # More than its cache holds, so that uncommitted pages reach the file, as when a writer is killed.
            database.run("PRAGMA cache_size = 1")
            database.run("UPDATE rocpd_string@ SET string = 'uncommitted'")
            for number in range(2000):
                database.call("uncommitted", 9 + number, 5000, 6000)
        if state != "closed WAL":
            shutil.copytree("live", folder)
    if state == "closed WAL":
        shutil.copytree("live", folder)
    for file in list(folder.iterdir()) if "gzip" in state else []:
        Path(f"{file}.gz").write_bytes(gzip.compress(file.read_bytes()))
        file.unlink()
    before = contents(folder)
    said = imported(folder)
    assert tree(events()) == TREE
    assert ("was still being written" in said) == (state == "journal")
    assert contents(folder) == before
    assert {file.suffix for file in Path("trace").iterdir()} == {".rmk", ".agents"}


def test_rows_that_amds_views_would_drop_are_kept_and_other_tables_are_noted():
    with Database("in.db") as database:
        database.fill()
        database.run("DELETE FROM rocpd_info_kernel_symbol@")
        database.run("UPDATE rocpd_memory_copy@ SET tid = NULL, event_id = NULL, src_agent_id = NULL")
        database.run(
            "UPDATE rocpd_string@ SET string = CAST(x'68ff' AS TEXT) WHERE string = 'hipMemcpyAsync'"
        )
        database.sample("device_temperature", 50)
        database.add("pmc_event", value=1.5)
    said = imported("in.db")
    assert {"(unknown kernel)", "MEMORY_COPY_HOST_TO_DEVICE", "h\\xFF"} < rows().keys()
    for note in ("not imported: the sample records (1)", "not imported: the pmc_event records (1)"):
        assert note in said and any(note in kept for kept in report()["notes"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("UPDATE rocpd_metadata@ SET value = '4.1.0'", "it has rocpd schema 4.1.0, and only 3 is read"),
        ("UPDATE rocpd_region@ SET start = -5 WHERE id = 2", "row 2 of rocpd_region: start cannot be -5"),
        ("UPDATE rocpd_region@ SET end = 1.5", "row 1 of rocpd_region: end is not a whole number"),
        ("UPDATE rocpd_memory_copy@ SET end = NULL", "row 1 of rocpd_memory_copy: end is empty"),
        ("UPDATE rocpd_region@ SET name_id = 999", "its name is not in rocpd_string"),
        ("UPDATE rocpd_kernel_dispatch@ SET pid = 8", "process 8 is not in rocpd_info_process"),
        ("UPDATE rocpd_event@ SET extdata = '{'", "its event's extdata is not JSON"),
        ("DROP TABLE rocpd_event@", "no such table: rocpd_event_"),
    ],
)
def test_a_bad_database_is_named_and_leaves_nothing(change, message):
    with Database("in.db") as database:
        database.fill()
        database.run(change)
    error = imported("in.db", status=1)
    assert "in.db" in error and message in error and "SELECT" not in error
    assert not Path("trace").exists()


@pytest.mark.parametrize("length", [16, 100, 8192, -4096, -1])
def test_a_cut_off_database_is_refused(length):
    rocpd.sample("in.db")
    Path("in.db").write_bytes(Path("in.db").read_bytes()[:length])
    assert "in.db: the database is cut off or damaged" in imported("in.db", status=1)


def many_markers(format_, count):
    if format_ == "db":
        with Database(f"{count}.db") as database:
            database.marker("step", 1, 1, 2)
            numbers = f"WITH RECURSIVE n(i) AS (SELECT 2 UNION ALL SELECT i + 1 FROM n WHERE i < {count})"
            copied = "i, guid, nid, pid, tid, 10 * i, 10 * i + 5, event_id, name_id"
            database.run(f"{numbers} INSERT INTO rocpd_region@ SELECT {copied} FROM n, rocpd_region@")
        return f"{count}.db"
    kinds = [{"kind": rocpd.MARKER, "operations": ["roctxThreadRangeA"]}]
    process = {"metadata": {"pid": 7}, "strings": {"buffer_records": kinds, "marker_api": ["texts"]}}
    text = json.dumps({"rocprofiler-sdk-tool": [process | {"buffer_records": {"marker_api": ["records"]}}]})
    record = '{"kind":0,"correlation_id":{"internal":%d},"start_timestamp":%d0,"end_timestamp":%d5}'
    text = text.replace('"texts"', ",".join(f'{{"key":{n},"value":"step"}}' for n in range(count, 0, -1)))
    text = text.replace('"records"', ",".join(record % (n, n, n) for n in range(1, count + 1)))
    Path(f"{count}.json").write_text(text)
    return f"{count}.json"


PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def test_memory_does_not_follow_the_rows_of_a_database():
    peaks_kib = []
    # Both are more than the sorters hold in memory.
    for count in (600_000, 1_200_000):
        argv = [command(), "import", many_markers("db", count), "-o", count]
        peaks_kib.append(int(run(sys.executable, "-c", PEAK, *argv).stdout))
        assert rows(str(count))["step"]["calls"] == count
    assert peaks_kib[1] - peaks_kib[0] < 4096, peaks_kib


def test_more_texts_of_markers_in_json_than_stay_in_memory():
    imported(many_markers("json", 200_000))
    assert {name: row["calls"] for name, row in rows().items()} == {"step": 200_000}
