"""Headless Chromium, driven through its DevTools pipe."""

import json
import os
import select
import shutil
import subprocess

import pytest

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--remote-debugging-pipe",
]


class Browser:
    def __init__(self, profile):
        program = shutil.which("chromium") or shutil.which("chromium-browser")
        if program is None:
            (pytest.fail if os.environ.get("CI") else pytest.skip)("needs chromium on PATH")
        # Chromium does not start as root with its sandbox on.
        flags = [*FLAGS, f"--user-data-dir={profile}", *["--no-sandbox"] * (os.geteuid() == 0)]
        # It reads commands from descriptor 3, and replies on 4.
        self._process = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 >/dev/null 2>&1 </dev/null', "sh", program, *flags],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
        )
        self._sent, self._unread, self._session = 0, b"", {}
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", **target, flatten=True)
        self.call("Page.enable")

    def call(self, method, **params):
        self._sent += 1
        message = {"id": self._sent, "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(message).encode() + b"\0")
        reply = self.wait_for(id=self._sent)
        assert "error" not in reply, reply
        return reply["result"]

    def wait_for(self, **fields):
        while True:
            while b"\0" not in self._unread:
                assert select.select([self._process.stdout], [], [], 60)[0], "Chromium is silent"
                chunk = self._process.stdout.read(1 << 20)
                assert chunk, "Chromium has ended"
                self._unread += chunk
            text, self._unread = self._unread.split(b"\0", 1)
            if fields.items() <= (message := json.loads(text)).items():
                return message

    def open(self, path, width=1200, height=900):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)
        self.call("Page.navigate", url=path.as_uri())
        self.wait_for(method="Page.loadEventFired")

    def run(self, script):
        options = {"returnByValue": True, "awaitPromise": True, "userGesture": True}
        reply = self.call("Runtime.evaluate", expression=script, **options)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def close(self):
        self._process.terminate()
        self._process.communicate()
