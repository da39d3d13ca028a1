"""Recording and reading traces through the command, as a user would."""

import collections
import json

from kit.build import command
from kit.process import run


def rangemark(*args, **options):
    """Runs the command. The options are those of `run`."""
    return run(command(), *args, **options)


def record(*argv, flags=(), output="trace", **options):
    """Runs a program under `rangemark record`, into ./trace unless `output` says otherwise."""
    return rangemark("record", "-o", output, *flags, "--", *argv, **options)


def events(trace="trace", *flags):
    """The event table as dicts, by start time, outer before inner. A column that does not apply is None."""
    text = rangemark("export", trace, "--format", "jsonl", "-o", "-", *flags).stdout
    table = [collections.defaultdict(lambda: None, json.loads(line)) for line in text.split("\n") if line]
    return sorted(table, key=lambda event: (event["start_ns"], -(event["end_ns"] or 0), event["id"]))


def tree(table, label=None):
    """Events as lines indented by parent: the name, then the kind unless `range`, then `(unfinished)`."""
    ids = {event["id"] for event in table}
    children = collections.defaultdict(list)
    for event in table:
        children[event["parent"] if event["parent"] in ids else None].append(event)

    def lines(parent, depth):
        for event in children[parent]:
            yield "  " * depth + (label or _label)(event)
            yield from lines(event["id"], depth + 1)

    return "".join(line + "\n" for line in lines(None, 0))


def _label(event):
    kind = "" if event["kind"] == "range" else f" [{event['kind']}]"
    return event["name"] + kind + (" (unfinished)" if event["unfinished"] else "")


def report(trace="trace", *flags):
    """The JSON report."""
    return json.loads(rangemark("report", trace, "--format", "json", *flags).stdout)


def rows(trace="trace", *flags):
    """The JSON report's rows, by name."""
    found = report(trace, *flags)["rows"]
    by_name = {row["name"]: row for row in found}
    assert len(by_name) == len(found), "some rows share a name: use report()"
    return by_name


def ancestors(table, event):
    """The names of an event's parent, its parent's parent, and so on."""
    by_id = {other["id"]: other for other in table}
    names = []
    while event := by_id.get(event["parent"]):
        names.append(event["name"])
    return names
