"""Making rocpd databases as rocprofv3 does, with the columns of schema 3 that a reader needs."""

import json
import sqlite3

PLACE = "nid pid tid start end event_id"
SIZES = " ".join(f"{what}_size_{axis}" for what in ("workgroup", "grid") for axis in "xyz")
TABLES = {
    "metadata": "tag value",
    "string": "string",
    "info_node": "hostname",
    "info_process": "nid pid command",
    "info_thread": "nid pid tid",
    "info_agent": "nid pid type absolute_index logical_index name extdata",
    "info_kernel_symbol": "kernel_name display_name sgpr_count arch_vgpr_count accum_vgpr_count",
    "track": "nid pid tid name_id",
    "event": "category_id stack_id correlation_id extdata",
    "pmc_event": "event_id value",
    "region": f"{PLACE} name_id",
    "sample": "track_id timestamp event_id",
    "kernel_dispatch": f"{PLACE} agent_id kernel_id dispatch_id queue_id stream_id {SIZES} "
    "group_segment_size private_segment_size",
    "memory_copy": f"{PLACE} name_id src_agent_id dst_agent_id size stream_id",
}
MARKER = "MARKER_CORE_RANGE_API"


class Database:
    """One process's tables, added to a file. No row's id is the pid, tid or agent that it stands for."""

    def __init__(self, path, pid=41, host="east", guid=None, version="3", texts_as_names=False):
        self.sql, self.texts_as_names = sqlite3.connect(path), texts_as_names
        self.guid = guid or f"{pid:08}-aaaa-7aaa-8aaa-{host.encode().hex():0>12}"
        self.uuid = "_" + self.guid.replace("-", "_")
        for table, columns in TABLES.items():
            listed = ", ".join(f"`{column}`" for column in columns.split())
            self.run(f"CREATE TABLE rocpd_{table}@ (id INTEGER PRIMARY KEY, guid, {listed})")
            self.run(f"CREATE VIEW IF NOT EXISTS rocpd_{table} AS SELECT * FROM rocpd_{table}@")
        self.add("metadata", tag="schema_version", value=version)
        node = self.add("info_node", hostname=host)
        process = self.add("info_process", nid=node, pid=pid, command="/opt/train --steps 2")
        self.place = {"nid": node, "pid": process}
        self.cpu, self.gpu = self.agent("CPU", 0, "Example CPU"), self.agent("GPU", 1, "gfx942")
        self.place["tid"] = self.add("info_thread", **self.place, tid=pid)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.sql.commit()
        self.sql.close()

    def run(self, statement, *values):
        """`@` stands for the uuid."""
        return self.sql.execute(statement.replace("@", self.uuid), values)

    def add(self, table, **row):
        columns, marks = ", ".join(f"`{column}`" for column in row), ", ?" * len(row)
        statement = f"INSERT INTO rocpd_{table}@ (guid, {columns}) VALUES (?{marks})"
        return self.run(statement, self.guid, *row.values()).lastrowid

    def agent(self, type_, index, name):
        fields = {"type": type_, "absolute_index": 2 * index, "logical_index": index, "name": name}
        return self.add("info_agent", **self.place, **fields, extdata=json.dumps({"cu_count": 304 * index}))

    def string(self, text):
        return self.add("string", string=text)

    def event(self, domain, correlation, **extdata):
        fields = {"stack_id": correlation, "correlation_id": 0, "extdata": json.dumps(extdata)}
        return self.add("event", category_id=self.string(domain), **fields)

    def call(self, name, correlation, start, end, domain="HIP_RUNTIME_API_EXT", **extdata):
        event = self.event(domain, correlation, **extdata)
        self.add("region", **self.place, start=start, end=end, name_id=self.string(name), event_id=event)

    def marker(self, text, correlation, start, end, function="roctxThreadRangeA"):
        if self.texts_as_names:
            self.call(text, correlation, start, end, MARKER, message=function)
        elif start != end:
            self.call(function, correlation, start, end, MARKER, message=text)
        else:
            self.sample(MARKER, start, correlation, message=text)

    def sample(self, domain, time, correlation=0, **extdata):
        track = self.add("track", **self.place, name_id=self.string(domain))
        self.add(
            "sample", track_id=track, timestamp=time, event_id=self.event(domain, correlation, **extdata)
        )

    def kernel(self, name, correlation, start, end):
        registers = {"sgpr_count": 16, "arch_vgpr_count": 8, "accum_vgpr_count": 4}
        symbol = self.add("info_kernel_symbol", kernel_name="_Z.kd", display_name=name, **registers)
        row = dict(zip(SIZES.split(), (64, 2, 1, 4096, 6, 3), strict=True))
        row |= {"agent_id": self.gpu, "kernel_id": symbol, "dispatch_id": 9, "queue_id": 5, "stream_id": 7}
        row |= {"group_segment_size": 512, "private_segment_size": 32, "start": start, "end": end}
        self.add("kernel_dispatch", **self.place, **row, event_id=self.event("KERNEL_DISPATCH", correlation))

    def upload(self, size, correlation, start, end):
        row = {"src_agent_id": self.cpu, "dst_agent_id": self.gpu, "size": size, "stream_id": 7}
        row |= {"name_id": self.string("MEMORY_COPY_HOST_TO_DEVICE"), "start": start, "end": end}
        self.add("memory_copy", **self.place, **row, event_id=self.event("MEMORY_COPY", correlation))

    def fill(self, at=0):
        """The events of `TREE`, from this time on."""
        self.marker("step", 1, at + 100, at + 900)
        self.call("hipMemcpyAsync", 2, at + 110, at + 150)
        self.upload(4096, 2, at + 160, at + 260)
        self.call("hipLaunchKernel", 3, at + 200, at + 250)
        self.kernel("scale(float*)", 3, at + 300, at + 1300)
        self.marker("größe", 4, at + 400, at + 400, "roctxMarkA")
        self.marker("request", 5, at + 2000, at + 3000, "roctxProcessRangeA")


TREE = """\
step
  hipMemcpyAsync [api]
    MEMORY_COPY_HOST_TO_DEVICE [copy]
  hipLaunchKernel [api]
    scale(float*) [kernel]
  größe [mark]
request [task]
"""


def sample(path, at=0, **process):
    """Writes a process with the events of `TREE`, and returns its guid."""
    with Database(path, **process) as database:
        database.fill(at)
    return database.guid
