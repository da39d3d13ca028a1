"""Asking the real Perfetto what it makes of a file."""

import json
import re

from kit.process import run
from kit.tools import need

# Several counters of lost events have only the severity `info`.
_IMPORT_PROBLEMS = """select name, value from stats where value > 0 and (severity != 'info'
    or name glob '*_errors' or name glob '*skipped*' or name glob 'flow_*' or name = 'misplaced_end_event')"""

_CELL = re.compile(r'("(?:[^"]|"")*"|[^,\n"]*)([,\n])')


def perfetto(file, *queries):
    """The rows, as dicts, of one query, or a list of those for several. Fails on any import problem."""
    need("node")
    output = run(need("perfetto-query"), file, _IMPORT_PROBLEMS, *map(_numbered, queries), text=False).stdout
    problems, *results = _tables(output.decode(errors="backslashreplace"))
    assert problems == [], f"Perfetto had problems with {file}"
    return results[0] if len(results) == 1 else results


def perfetto_slices(file):
    """Every slice's name, ts, dur and depth, by start time, outer before inner."""
    return perfetto(file, "select name, ts, dur, depth from slice order by ts, depth")


def _numbered(query):
    """A row of one NULL would print as the empty line that ends a result, so add a column."""
    return f"select 0 as padding_, * from ({query.strip().rstrip(';')})"


def _tables(text):
    tables, row = [[]], []
    for cell, end in _CELL.findall(text):
        row.append(cell)
        if end == "\n":
            if row == [""]:
                tables.append([])
            else:
                tables[-1].append(row)
            row = []
    return [[_named(header, row) for row in body] for header, *body in tables]


def _named(header, row):
    cells = zip((name.strip('"') for name in header), map(_value, row), strict=True)
    return {name: value for name, value in cells if name != "padding_"}


def _value(cell):
    if cell.startswith('"'):
        return cell[1:-1].replace('""', '"')
    return json.loads(cell) if cell else None
