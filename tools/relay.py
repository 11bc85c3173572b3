"""A unix MicroPython behind a cable that can be slow, damage bytes or be cut.

Run by itself, it measures how fast `adaptfir run` streams at 115,200 baud.
"""

import fcntl
import os
import random
import select
import struct
import subprocess
import sys
import tempfile
import termios
import threading
import time
import tty
from pathlib import Path
from types import TracebackType

import numpy as np

from adaptfir_host.device.targets.unix import interpreter
from adaptfir_host.models.signals import identification


class Relay:
    """A board whose files are in `folder`, and whose port is `port`."""

    def __init__(self, folder: Path, program: str | None = None) -> None:
        self.damage = 0.0  # the chance that a byte is lost, doubled or changed
        self.baud = 0  # 0 is unpaced
        self.silent = False  # drops everything, as a cut wire would
        self.damaged = self.bytes_to_device = self.most_unread = 0
        self._random = random.Random(1)
        self._running = True
        self._host, self._host_side = os.openpty()
        self._device, self._device_side = os.openpty()
        for side in (self._host_side, self._device_side):
            tty.setraw(side)
        os.set_blocking(self._host, False)
        self.port = os.ttyname(self._host_side)
        self._command, self._folder = [program or interpreter()], folder
        self.process = self._boot()
        self._thread = threading.Thread(target=self._carry, daemon=True)
        self._thread.start()

    def _boot(self) -> "subprocess.Popen[bytes]":
        environment = os.environ | {"MICROPYPATH": str(self._folder / "lib")}
        side = self._device_side
        return subprocess.Popen(
            self._command, stdin=side, stdout=side, cwd=self._folder, env=environment
        )

    def reset(self) -> None:
        self.process.kill()
        self.process.wait()
        self.process = self._boot()

    def unplug(self) -> None:
        if self._running:
            self._running = False
            self._thread.join()
            os.close(self._host)

    def __enter__(self) -> "Relay":
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        trace: TracebackType | None,
    ) -> None:
        self.unplug()
        self.process.kill()
        self.process.wait()
        for descriptor in (self._host_side, self._device, self._device_side):
            os.close(descriptor)

    def _spoil(self, data: bytes) -> bytes:
        if not self.damage:
            return data
        carried = bytearray()
        for byte in data:
            if self._random.random() < self.damage:
                self.damaged += 1
                carried += bytes(
                    self._random.choice([[], [byte, byte], [byte ^ self._random.randrange(1, 256)]])
                )
            else:
                carried.append(byte)
        return bytes(carried)

    def _carry(self) -> None:
        ends = {self._host: self._device, self._device: self._host}
        queues = {end: bytearray() for end in ends}
        free_at = dict.fromkeys(ends, 0.0)  # when the wire has carried what was already delivered
        while self._running:
            ready, _, _ = select.select(
                list(ends), [], [], 0.0003 if any(queues.values()) else 0.02
            )
            now = time.monotonic()
            for source in ready:
                data = os.read(source, 4096)
                if not queues[ends[source]]:
                    free_at[ends[source]] = now
                queues[ends[source]] += b"" if self.silent else self._spoil(data)
                self.bytes_to_device += len(data) * (source == self._host)
            unread = struct.unpack("i", fcntl.ioctl(self._device_side, termios.FIONREAD, bytes(4)))[
                0
            ]
            self.most_unread = max(self.most_unread, unread + len(queues[self._device]))
            for end, queue in queues.items():
                count = (
                    min(int((now - free_at[end]) * self.baud / 10), len(queue))
                    if self.baud
                    else len(queue)
                )
                free_at[end] += count * 10 / (self.baud or 1)
                if count and select.select([], [end], [], 0)[1]:
                    os.write(end, queue[:count])
                del queue[:count]


def main() -> None:
    count = 40_000
    with tempfile.TemporaryDirectory() as folder, Relay(Path(folder)) as relay:
        recording = Path(folder, "recording.csv")
        np.savetxt(recording, np.column_stack(identification(0, count, 16)), "%d", ",")
        command = [sys.executable, "-m", "adaptfir_host"]
        subprocess.run([*command, "flash", "--target", relay.port], check=True)
        relay.baud = 115200
        began = time.monotonic()
        subprocess.run([*command, "run", str(recording), "--target", relay.port], check=True)
        print(
            f"{count / (time.monotonic() - began):.0f} samples a second, start-up and checks"
            " included"
        )


if __name__ == "__main__":
    main()
