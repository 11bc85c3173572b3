"""The host's side of the agent: starting it, and putting commands and their results in frames."""

import itertools
import json
import struct
from collections.abc import Iterable, Iterator
from typing import Any

from ..compiler.builds import Files, python_file
from ..compiler.package import python_text
from ..compiler.platforms import Platform
from ..compiler.source import module_names
from ..errors import DeviceError, LinkError
from . import link
from .abilities import poll_sees_input
from .repl import Repl
from .side_line import THEIR_END, SideLine
from .upload import explained, hold_in_ram

RESULT_HEADER = struct.Struct("<I")
_COMPACT = json.JSONEncoder(separators=(",", ":"))
_IN_RAM = "_adaptfir_agent"
_LONG_FRAME_BYTES, _LONG_FRAME_BYTES_ON_A_BOARD = 16384, 1024


class Raised(DeviceError):
    """The agent caught an exception, and still serves."""

    def __init__(self, kind: str, message: str, traceback: str) -> None:
        super().__init__(f"the device raised an exception:\n{traceback.strip()}")
        self.kind, self.message, self.traceback = kind, message, traceback.strip()


def command_bytes(command: Iterable[Any], attached: bytes = b"") -> bytes:
    return _COMPACT.encode(list(command)).encode() + b"\n" + attached


def _load_into_ram(repl: Repl, platform: Platform) -> None:
    """For a board that lacks this release's firmware, and is to stay as it is."""
    files: Files = {}
    for module in (name for name in module_names() if name.startswith("agent.")):
        files |= python_file(module.replace("agent.", f"{_IN_RAM}/"), python_text(module), platform)
    with explained("loading the agent"):
        hold_in_ram(repl, files)
        repl.evaluate("0", f"FOLDER in sys.path or m.__enter__()\nimport {_IN_RAM}")
        repl.evaluate("0", "m=m and m.__exit__()")


class Agent:
    def __init__(
        self,
        repl: Repl,
        platform: Platform,
        patience_s: float,
        reliable: bool,
        installed: bool,
        side_line: SideLine | None,
    ) -> None:
        """A `reliable` line loses nothing."""
        if not installed:
            _load_into_ram(repl, platform)
        module = "adaptfir.agent" if installed else _IN_RAM
        longest = _LONG_FRAME_BYTES if platform.is_unix else _LONG_FRAME_BYTES_ON_A_BOARD
        long_bytes = longest if reliable else 0
        polls = not reliable and poll_sees_input(repl)
        line = THEIR_END if side_line else None
        for _ in range(3):
            repl.start(f"import {module} as a;a.serve({long_bytes},{int(polls)},{line})")
            self.link = link.Link(side_line or repl.port, patience_s, long_bytes)
            if self.link.wait_for_agent():
                return
            if not self.link.text:
                raise LinkError("the device stopped answering as its agent started")
        if "MemoryError" in self.link.traceback():
            raise DeviceError(
                "the device has too little free RAM for the agent, which serves this command;"
                " `adaptfir exec` runs a script without it"
            )
        raise DeviceError(
            f"the agent does not start; try `adaptfir flash`\n{self.link.traceback()}"
        )

    def stop(self) -> None:
        if self.link.in_step:
            self.link.send_and_forget(link.CALL, command_bytes(["quit"]))

    def exchange(
        self, requests: Iterable[tuple[int, bytes]], extra_wait_s: float = 0
    ) -> Iterator[bytes]:
        failed = False
        until_failure = itertools.takewhile(lambda _: not failed, requests)
        for reply in self.link.exchange(until_failure, extra_wait_s):
            failed = failed or reply.status == link.FAILED
            if not failed:
                yield reply.payload
        if failed:
            raise Raised(*json.loads(self.call(["failure"])))

    def call(self, command: Iterable[Any], attached: bytes = b"", extra_wait_s: float = 0) -> bytes:
        whole, size = command_bytes(command, attached), self.link.payload_bytes
        *parts, last = (whole[at : at + size] for at in range(0, len(whole), size))
        requests = [*((link.PUT, part) for part in parts), (link.CALL, last)]
        first = b"".join(self.exchange(requests, extra_wait_s))
        more = (RESULT_HEADER.unpack_from(first)[0] - 1) // self.link.result_piece
        rest = self.exchange([(link.GET, b"")] * more) if more > 0 else ()
        return first[RESULT_HEADER.size :] + b"".join(rest)
