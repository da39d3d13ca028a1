"""Sums up Parquet parts, one from each node, as one table.

    python dask_summary.py 'parts/*.parquet' [SCHEDULER]

With no scheduler's address, it starts a small cluster on this machine.
"""

import sys

import dask.dataframe
from dask.distributed import Client


def main(parts: str, scheduler: str | None = None) -> None:
    local = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    local |= {"scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"}}
    with Client(scheduler) if scheduler else Client(**local):
        columns = ["kind", "name", "host", "start_ns", "end_ns", "unfinished"]
        events = dask.dataframe.read_parquet(parts, columns=columns)
        ranges = events[(events["kind"] == "range") & ~events["unfinished"]]
        ranges = ranges.assign(ns=ranges["end_ns"] - ranges["start_ns"])
        table = ranges.groupby(["name", "host"])["ns"].agg(["count", "sum", "max"]).compute()
    print(table.sort_index().to_csv(), end="")


if __name__ == "__main__":
    main(*sys.argv[1:])
