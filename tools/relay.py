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

from adaptfir_host.device.targets.process import ON_TERMINAL
from adaptfir_host.device.targets.unix import interpreter
from adaptfir_host.models.signals import identification

_MOST_QUEUED = 2**16  # bytes; beyond that the writer has to wait


class Relay:
    """A board whose files are in `folder`, and whose port is `port`. It runs a boot.py there."""

    def __init__(self, folder: Path, command: list[str] | None = None) -> None:
        self.chatter = b""  # is printed every few milliseconds, as by a timer
        self.boot_s = 0.0  # for so long after a soft reset, the board heeds only Ctrl-C
        self.boots_interrupted = 0
        self._booting_until = 0.0
        self._printed = b""
        self.damage = 0.0  # the chance that a byte is lost, doubled or changed
        self.baud = 0  # 0 is unpaced
        self.patient = False  # holds what an end cannot take yet, as USB does
        self.silent = False  # drops everything, as a cut wire would
        self.damaged = self.bytes_to_device = self.bytes_to_host = self.most_unread = 0
        self._random = random.Random(1)
        self._running = True
        self._host, self._host_side = os.openpty()
        self._device, self._device_side = os.openpty()
        for side in (self._host_side, self._device_side):
            tty.setraw(side)
            settings = termios.tcgetattr(side)
            settings[tty.OFLAG] = 0  # or QEMU would have newlines translated again
            termios.tcsetattr(side, termios.TCSANOW, settings)
        os.set_blocking(self._host, False)
        self.port = os.ttyname(self._host_side)
        boot = ["-i", "boot.py"] * (folder / "boot.py").exists()
        self._command, self._folder = command or [interpreter(), *boot], folder
        self.process = self._boot()
        self._thread = threading.Thread(target=self._carry, daemon=True)
        self._thread.start()

    def _boot(self) -> "subprocess.Popen[bytes]":
        environment = os.environ | {"MICROPYPATH": str(self._folder / "lib")}
        side = self._device_side
        return subprocess.Popen(
            [*ON_TERMINAL, *self._command],
            stdin=side,
            stdout=side,
            cwd=self._folder,
            env=environment,
            start_new_session=True,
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

    def _hold_back_boot(self, source: int, data: bytes, now: float) -> bytes:
        """Returns what passes. The prompt that follows a reset waits in `_printed`."""
        booting = now < self._booting_until
        if source == self._host:
            if booting and b"\x03" in data:
                self._booting_until = now
                self.boots_interrupted += 1
            return b"" if booting else data
        self._printed += data
        if booting:
            return b""
        before, reset, after = self._printed.partition(b"soft reboot\r\n")
        if reset:
            self._booting_until, self._printed = now + self.boot_s, after
            return before + reset
        whole = len(before) if not data else before.rfind(b"\n") + 1
        data, self._printed = before[:whole], before[whole:]
        return data

    def _carry(self) -> None:
        ends = {self._host: self._device, self._device: self._host}
        queues = {end: bytearray() for end in ends}
        free_at = dict.fromkeys(ends, 0.0)  # when the wire has carried what was already delivered
        chatter_at = 0.0
        while self._running:
            busy = any(queues.values()) or self.chatter or self._printed
            heard = [end for end in ends if len(queues[ends[end]]) < _MOST_QUEUED]
            ready, _, _ = select.select(heard, [], [], 0.001 if busy else 0.02)
            now = time.monotonic()
            if self.chatter and now > chatter_at and not (ready or queues[self._host]):
                queues[self._host] += self.chatter
                chatter_at = now + 0.005
            for source in ends if self.boot_s else ready:
                data = os.read(source, 4096) if source in ready else b""
                if self.boot_s:
                    data = self._hold_back_boot(source, data, now)
                if not queues[ends[source]]:
                    free_at[ends[source]] = now
                queues[ends[source]] += b"" if self.silent else self._spoil(data)
                self.bytes_to_device += len(data) * (source == self._host)
                self.bytes_to_host += len(data) * (source == self._device)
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
                writable = count and select.select([], [end], [], 0)[1]
                written = os.write(end, queue[:count]) if writable else 0
                del queue[: written if self.patient else count]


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
