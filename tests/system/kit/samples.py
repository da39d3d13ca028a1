"""Traces that the tests of every format share."""

from kit.synthetic import call, counter, mark, span, synthesize, task, work

HIP = {"source": "hip", "domain": "hip"}

ODD_NAMES = [
    'say "hi", ok',
    "two\nlines",
    "back\\slash",
    "</script>",
    "\x1b[31mred\x9b0m",
    "=1+1",
    "a;b",
    "größe 🦀\u2028",
    "",
    "x" * 16000,
]


def kernel(name, submitted, start, end, stream, queue=1, **fields):
    sizes = {f"{what}_size_{axis}": 1 for what in ("workgroup", "grid") for axis in "xyz"}
    sizes |= {"workgroup_size_x": 64, "grid_size_x": 4096, "group_segment_size": 512, "vgpr_count": 8}
    place = {"device": "Agent 1", "queue": f"queue {queue}", "stream": stream}
    return work("kernel", name, submitted, start, end, **HIP, **place, **sizes, **fields)


def everything(**process):
    """One process with every kind of event, and every way for two of them to meet."""
    copy = {"direction": "H2D", "bytes": 4096, "src_agent": 0, "dst_agent": 1, "stream": 1}
    upload = work("copy", "MEMORY_COPY_HOST_TO_DEVICE", 1110, 1150, 1190, "Agent 1", "copies", **HIP, **copy)
    # The call holds another, and its kernel starts before it returns.
    inner = call("hsa_signal_store", 1220, 1230, source="hsa", domain="hsa")
    launches = [
        call("hipMemcpy", 1100, 1200, upload, **HIP),
        call(
            "hipLaunchKernel",
            1200,
            1300,
            kernel("void a::fill<int>(int*)", 1210, 1250, 1900, 1),
            inner,
            **HIP,
        ),
        call("hipLaunchKernel", 1400, 1450, kernel("scale(float*, int)", 1410, 1500, 2500, 2), **HIP),
        call("hipLaunchKernel", 1460, 1490, kernel("scale(float*, int)", 1470, 1800, 2100, 1, 2), **HIP),
    ]
    return synthesize(
        span(
            "step",
            1000,
            3000,
            *launches,
            mark("sent", 2000, bytes=7),
            index=-3,
            rate=0.5,
            ok=True,
            file="a.txt",
        ),
        span("outer", 3000, 3500, span("same", 3000, 3500, span("empty", 3200, 3200))),
        span("crossed", 4000, 4300, newer=1) + span("crossing", 4200, 4400),
        task("request", 5000, 5900, (5100, 5200), (5600, 5700, span("parse", 5610, 5620))),
        task("request", 5050, 6000, (5300, 5400)),
        task("frame", 6100, 6200, kind="frame"),
        counter("depth", 6300, 7),
        counter("depth", 6400, -2),
        counter("load", 6400, 0.25),
        threads=[[span("worker", 1500, 2500), span("stuck", 6000, None)]],
        **process,
    )


def odd_names():
    return synthesize(
        *(span(name, 100 * n, 100 * n + 50, text=name[:99]) for n, name in enumerate(ODD_NAMES, 1))
    )


def timed(table, *, without=("counter",)):
    """The name, start and duration of events, sorted."""
    kept = (event for event in table if event["kind"] not in without)
    return sorted((event["name"], event["start_ns"], event["end_ns"] - event["start_ns"]) for event in kept)
