"""The host's side of the agent: starting it, and putting commands and their results in frames."""

import base64
import itertools
import json
import struct
from collections.abc import Iterable, Iterator
from typing import Any

from ..compiler.builds import python_file
from ..compiler.package import python_text
from ..compiler.platforms import Platform
from ..compiler.source import module_names
from ..errors import DeviceError, LinkError
from . import link
from .repl import Repl

RESULT_HEADER = struct.Struct("<I")
_IN_RAM = "_adaptfir_agent"
_CHUNK = 768


class Raised(DeviceError):
    """The agent caught an exception, and still serves."""

    def __init__(self, kind: str, message: str, traceback: str) -> None:
        super().__init__(f"the device raised an exception:\n{traceback.strip()}")
        self.kind, self.message, self.traceback = kind, message, traceback.strip()


def command_bytes(command: Iterable[Any], attached: bytes = b"") -> bytes:
    return json.dumps(list(command), separators=(",", ":")).encode() + b"\n" + attached


def _load_into_ram(repl: Repl, platform: Platform) -> None:
    """For a board that lacks this release's firmware, and is to stay as it is."""
    repl.evaluate("0", python_text("agent.memory") + "\nm=MemoryFiles()\nimport binascii")
    for module in (name for name in module_names() if name.startswith("agent.")):
        stem = module.replace("agent.", f"{_IN_RAM}/")
        for name, content in python_file(stem, python_text(module), platform).items():
            repl.evaluate("0", f"b=m.files[{name!r}]=bytearray()")
            for at in range(0, len(content), _CHUNK):
                encoded = base64.b64encode(content[at : at + _CHUNK])
                repl.evaluate(f"len(b)!={at} or b.extend(binascii.a2b_base64({encoded!r}))")
    repl.evaluate("0", f"with m:import {_IN_RAM}")
    repl.evaluate("0", "m=b=None")


class Agent:
    def __init__(
        self, repl: Repl, platform: Platform, patience_s: float, reliable: bool, installed: bool
    ) -> None:
        """A `reliable` line loses nothing."""
        if not installed:
            _load_into_ram(repl, platform)
        module = "adaptfir.agent" if installed else _IN_RAM
        for _ in range(3):
            repl.start(f"import {module} as a;a.serve({int(reliable)})")
            self.link = link.Link(repl.port, patience_s)
            if self.link.wait_for_agent():
                return
            if not self.link.text:
                raise LinkError("the device stopped answering as its agent started")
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
        whole, size = command_bytes(command, attached), link.PAYLOAD_BYTES
        *parts, last = (whole[at : at + size] for at in range(0, len(whole), size))
        requests = [*((link.PUT, part) for part in parts), (link.CALL, last)]
        first = b"".join(self.exchange(requests, extra_wait_s))
        more = (RESULT_HEADER.unpack_from(first)[0] - 1) // link.RESULT_PIECE
        return first[RESULT_HEADER.size :] + b"".join(self.exchange([(link.GET, b"")] * more))
