"""A program on a real pseudo-terminal, and the screen that its output makes."""

import contextlib
import fcntl
import os
import re
import select
import struct
import subprocess
import termios
import time

from kit.process import clean_env
from kit.tools import need_module


class Terminal:
    def __init__(self, columns, lines):
        need_module("pyte")
        import pyte

        self.screen = pyte.Screen(columns, lines)
        self.stream = pyte.ByteStream(self.screen)
        self.ours, self.theirs = os.openpty()
        self.output = b""
        self.job = None
        self.resize(columns, lines)

    def resize(self, columns, lines):
        self.screen.resize(lines, columns)
        fcntl.ioctl(self.ours, termios.TIOCSWINSZ, struct.pack("HHHH", lines, columns, 0, 0))

    def press(self, keys):
        os.write(self.ours, keys.encode())

    def text(self):
        """The screen, once the program has been silent for a moment."""
        while select.select([self.ours], [], [], 0.05)[0]:
            more = os.read(self.ours, 65536)
            self.output += more
            self.stream.feed(more)
        return "\n".join(line.rstrip() for line in self.screen.display)

    def shows(self, pattern, seconds=60):
        """Waits until the screen has a match, and gives it."""
        deadline = time.monotonic() + seconds
        while not (found := re.search(pattern, self.text(), re.MULTILINE)):
            assert time.monotonic() < deadline, f"no {pattern!r} in\n{self.text()}"
        return found

    def is_as_it_was(self):
        """Whether it edits and echoes lines again."""
        wanted = termios.ICANON | termios.ECHO
        return termios.tcgetattr(self.theirs)[3] & wanted == wanted


@contextlib.contextmanager
def on_terminal(*argv, columns=120, lines=40):
    terminal = Terminal(columns, lines)
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], terminal.theirs)
    words = ["setsid", "--ctty", *map(str, argv)]
    with subprocess.Popen(words, env=clean_env(TERM="xterm"), **streams) as terminal.job:
        try:
            yield terminal
        finally:
            terminal.job.kill()
            os.close(terminal.ours)
            os.close(terminal.theirs)
