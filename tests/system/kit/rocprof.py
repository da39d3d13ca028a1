"""Reading rocprofv3's files with Python's own parsers, and the rules that AMD's validators apply to them."""

import csv
import json
from pathlib import Path

HOST_TABLES = ["marker_api", "hip_api", "hsa_api"]


def table(file):
    """The rows as dicts, with numbers as numbers; none if the file is not there."""
    if not Path(file).exists():
        return []
    with open(file, newline="", encoding="utf-8") as lines:
        rows = list(csv.DictReader(lines, strict=True))
    is_text = ("Name", "Function").__contains__
    return [
        {key: int(cell) if cell.isdigit() and not is_text(key) else cell for key, cell in row.items()}
        for row in rows
    ]


def name_of(row):
    return next(row[key] for key in ("Function", "Kernel_Name", "Direction") if key in row)


def csv_events(*files):
    """Each row's name, start and duration, sorted."""
    rows = [row for file in files for row in table(file)]
    return sorted(
        (name_of(row), row["Start_Timestamp"], row["End_Timestamp"] - row["Start_Timestamp"]) for row in rows
    )


def processes(file):
    return json.loads(Path(file).read_text(encoding="utf-8"))["rocprofiler-sdk-tool"]


def records(process):
    """Each record with its `table` and `name`, and its operation's name."""
    strings = process["strings"]
    messages = {entry["key"]: entry["value"] for entry in strings["marker_api"]}
    for key, array in process["buffer_records"].items():
        for record in array:
            name = operation = strings["buffer_records"][record["kind"]]["operations"][record["operation"]]
            if key == "marker_api":
                name = messages[record["correlation_id"]["internal"]]
            elif key == "kernel_dispatch":
                name = process["kernel_symbols"][record["dispatch_info"]["kernel_id"]][
                    "formatted_kernel_name"
                ]
            yield record | {"table": key, "name": name, "operation": operation}


def json_events(file):
    found = [record for process in processes(file) for record in records(process)]
    return sorted(
        (one["name"], one["start_timestamp"], one["end_timestamp"] - one["start_timestamp"]) for one in found
    )


def validate(prefix):
    """Checks the CSV files with this prefix."""
    calls = [row for name in HOST_TABLES for row in table(f"{prefix}_{name}_trace.csv")]
    assert all(0 < row["Process_Id"] <= row["Thread_Id"] for row in calls)
    assert all(row["Start_Timestamp"] <= row["End_Timestamp"] for row in calls)
    assert sorted(row["Correlation_Id"] for row in calls) == list(range(1, len(calls) + 1))
    agents = table(f"{prefix}_agent_info.csv")
    assert [row["Logical_Node_Id"] for row in agents] == list(range(len(agents))) and len(agents[0]) == 53
    cpus = [row for row in agents if row["Agent_Type"] == "CPU"]
    assert cpus and all(
        row["Cpu_Cores_Count"] > 0 == row["Simd_Count"] == row["Max_Waves_Per_Simd"] for row in cpus
    )
    for row in table(f"{prefix}_kernel_trace.csv") + table(f"{prefix}_memory_copy_trace.csv"):
        assert 1 <= row["Correlation_Id"] <= len(calls)
    for row in table(f"{prefix}_kernel_trace.csv"):
        assert agents[int(row["Agent_Id"].removeprefix("Agent "))]["Agent_Type"] == "GPU"
