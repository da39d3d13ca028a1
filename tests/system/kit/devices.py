"""Device work as the real Perfetto sees it."""

from pathlib import Path

from kit.perfetto import perfetto
from kit.traces import events, rangemark

_SLICES = """select slice.name, ts, dur, depth, track_id, track.name as track
    from slice join track on track.id = track_id"""
_ARROWS = """select call.name as call, work.name as work
    from flow join slice call on call.id = slice_out join slice work on work.id = slice_in"""


def device_slices(*names, flags=()):
    """Exports ./trace. For each name, its slice, and the name of the slice whose arrow points to it.

    Fails if any event has no slice, or a slice is left open.
    """
    Path("device.pftrace").unlink(missing_ok=True)
    rangemark("export", "trace", "--format", "perfetto", "-o", "device.pftrace", *flags)
    slices, arrows = perfetto("device.pftrace", _SLICES, _ARROWS)
    assert sorted(one["name"] for one in slices) == sorted(event["name"] for event in events())
    assert all(one["dur"] >= 0 for one in slices)
    by_name = {one["name"]: one for one in slices}
    sources = {arrow["work"]: arrow["call"] for arrow in arrows}
    return {name: by_name[name] for name in names}, {name: sources.get(name) for name in names}


def assert_typed(*argument_names):
    """./trace holds the test device's UUID, and none of these names, which the reader derives."""
    stored = b"".join(file.read_bytes() for file in Path("trace").rglob("*") if file.is_file())
    assert bytes(range(0xA0, 0xB0)) in stored
    assert [name for name in argument_names if name.encode() in stored] == []
    return stored
