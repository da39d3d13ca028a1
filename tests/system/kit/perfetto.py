"""Asking the real Perfetto what it makes of a file."""

import functools
import importlib.metadata
from pathlib import Path

from kit.process import run
from kit.tools import need, need_module

# Several counters of lost events have only the severity `info`.
_IMPORT_PROBLEMS = """select name, value from stats where value > 0 and (severity != 'info'
    or name glob '*_errors' or name glob '*skipped*' or name glob 'flow_*' or name = 'misplaced_end_event')"""

_CHUNK_BYTES = 8 << 20


def perfetto(file, *queries):
    """The rows, as dicts, of one query, or a list of those for several. Fails on any import problem."""
    need_module("perfetto")
    requests, trace = _stream_type()(), Path(file).read_bytes()
    for start in range(0, len(trace), _CHUNK_BYTES):
        requests.msg.add(
            request="TPM_APPEND_TRACE_DATA", append_trace_data=trace[start : start + _CHUNK_BYTES]
        )
    requests.msg.add(request="TPM_FINALIZE_TRACE_DATA")
    for query in _IMPORT_PROBLEMS, *queries:
        requests.msg.add(request="TPM_QUERY_STREAMING", query_args={"sql_query": query})
    for number, request in enumerate(requests.msg):
        request.seq = number

    [engine] = need("perfetto-ui").glob("v*")
    script = Path(__file__).with_name("perfetto_engine.js")
    output = run(need("node"), script, engine, input=requests.SerializeToString(), text=False).stdout
    problems, *results = _results(_stream_type().FromString(output).msg)
    assert problems == [], f"Perfetto had problems with {file}"
    return results[0] if len(results) == 1 else results


def perfetto_slices(file):
    """Every slice's name, ts, dur and depth, by start time, outer before inner."""
    return perfetto(file, "select name, ts, dur, depth from slice order by ts, depth")


@functools.cache
def _stream_type():
    """The class of a TraceProcessorRpcStream, from the descriptor in Perfetto's Python package."""
    from google.protobuf import descriptor_pb2, message_factory

    package = importlib.metadata.distribution("perfetto")
    descriptor = package.locate_file("perfetto/trace_processor/trace_processor.descriptor").read_bytes()
    files = descriptor_pb2.FileDescriptorSet.FromString(descriptor).file
    return message_factory.GetMessages(files)["perfetto.protos.TraceProcessorRpcStream"]


def _results(replies):
    """The rows of each query. Only its first reply has the columns."""
    columns, cells = [], []
    for reply in replies:
        result = reply.query_result
        error = (
            reply.fatal_error or reply.append_result.error or reply.finalize_data_result.error or result.error
        )
        assert not error, f"Perfetto had problems: {error}"
        columns += result.column_names
        for batch in result.batch:
            cells += _cells(batch)
            if batch.is_last_batch:
                rows = (cells[start : start + len(columns)] for start in range(0, len(cells), len(columns)))
                yield [dict(zip(columns, row, strict=True)) for row in rows]
                columns, cells = [], []


def _cells(batch):
    # The protobuf library gives bytes for a string that is not UTF-8.
    text = batch.string_cells
    text = text if isinstance(text, str) else text.decode(errors="backslashreplace")
    values = {
        batch.CELL_VARINT: iter(batch.varint_cells),
        batch.CELL_FLOAT64: iter(batch.float64_cells),
        batch.CELL_STRING: iter(text.split("\0")),
        batch.CELL_BLOB: iter(batch.blob_cells),
    }
    return [None if kind == batch.CELL_NULL else next(values[kind]) for kind in batch.cells]
