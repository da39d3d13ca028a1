"""Real Chromium, in a network namespace with only loopback: whatever its flags, it looks for a way out."""

import contextlib
import ctypes
import fcntl
import os
import socket
import struct

from kit.tools import need, need_module, need_root

_CLONE_NEWNET, _SIOCSIFFLAGS, _IFF_UP = 0x40000000, 0x8914, 1
_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@contextlib.contextmanager
def loopback_only():
    """Moves this thread, and so what it starts, into a new network namespace."""
    need_root()
    libc = ctypes.CDLL(None, use_errno=True)
    with open("/proc/thread-self/ns/net") as before:
        assert libc.unshare(_CLONE_NEWNET) == 0, os.strerror(ctypes.get_errno())
        try:
            with socket.socket() as any_socket:
                fcntl.ioctl(any_socket, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))
            yield
        finally:
            assert libc.setns(before.fileno(), _CLONE_NEWNET) == 0


@contextlib.contextmanager
def browser_page():
    """A Playwright page. Servers for it must be started inside this block."""
    need_module("playwright")
    from playwright.sync_api import sync_playwright

    chromium = need("chromium")
    with loopback_only(), sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium, args=_FLAGS).new_page()
        page.set_viewport_size({"width": 1400, "height": 900})
        page.set_default_timeout(180_000)
        yield page
