"""Real Firefox, through its Marionette protocol: messages of JSON, each after its length and a colon."""

import contextlib
import json
import socket
import subprocess
from pathlib import Path

from kit.browser import loopback_only
from kit.jobs import eventually
from kit.process import clean_env
from kit.tools import need

_PORT = 2828


@contextlib.contextmanager
def firefox():
    """A function that sends a WebDriver command. Servers for it must be started inside this block."""
    program = need("firefox-esr")
    profile = Path("profile").absolute()
    profile.mkdir()
    argv = [program, "--headless", "--marionette", "--no-remote", "--profile", profile]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with loopback_only(), subprocess.Popen(argv, env=clean_env(HOME=profile), **quiet) as browser:
        try:
            with eventually(_connect, seconds=180) as connection, connection.makefile("rb") as replies:

                def receive():
                    return json.loads(
                        replies.read(int(b"".join(iter(lambda: replies.read(1) or b":", b":"))))
                    )

                def send(command, **parameters):
                    message = json.dumps([0, 1, f"WebDriver:{command}", parameters]).encode()
                    connection.sendall(b"%d:%s" % (len(message), message))
                    _, _, error, result = receive()
                    assert not error, error
                    return result.get("value")

                receive()
                send("NewSession")
                yield send
        finally:
            browser.kill()


def _connect():
    with contextlib.suppress(ConnectionRefusedError):
        return socket.create_connection(("127.0.0.1", _PORT))
