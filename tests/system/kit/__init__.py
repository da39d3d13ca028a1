"""What the system tests share: building, running, finding tools and reading traces."""

from kit.build import cargo_build, cc, collector, command, example, program
from kit.perfetto import perfetto, perfetto_slices
from kit.process import clean_env, run
from kit.tools import CLIENTS, ROOT, need, need_gpu, need_module, need_root
from kit.traces import ancestors, events, rangemark, record, report, rows, tree

__all__ = [
    "CLIENTS",
    "ROOT",
    "ancestors",
    "cargo_build",
    "cc",
    "clean_env",
    "collector",
    "command",
    "events",
    "example",
    "need",
    "need_gpu",
    "need_module",
    "need_root",
    "perfetto",
    "perfetto_slices",
    "program",
    "rangemark",
    "record",
    "report",
    "rows",
    "run",
    "tree",
]
