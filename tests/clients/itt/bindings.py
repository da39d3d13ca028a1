"""The same calls through either Python binding, which the first argument names."""

import importlib
import sys
import threading

itt = importlib.import_module(sys.argv[1])


@itt.task
def work():
    pass


def named_thread():
    itt.thread_set_name("helper")
    work()


with itt.task("outer é漢", domain="app"):
    work()
first, second = itt.overlapped_task("A"), itt.overlapped_task("B")
first.begin()
second.begin()
first.end()
second.end()
with itt.event("event"):
    pass
itt.pause()
work()
itt.resume()
thread = threading.Thread(target=named_thread)
thread.start()
thread.join()
if itt.__name__ == "pyitt":
    counter = itt.counter("n", init_value=5)
    counter.inc(2)
    counter.dec(1)
    with itt.frame():
        pass
