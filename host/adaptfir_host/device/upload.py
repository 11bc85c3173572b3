"""Sends files through the raw REPL, to a board's flash or to its RAM."""

import base64
import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ..compiler.builds import Files
from ..compiler.package import python_text
from ..errors import DeviceError, LinkError
from .repl import RESET_ADVICE, Repl

_CHUNK = 1536
_CHUNK_IN_CODE = 768

# In base64, so that Ctrl-C still frees a board whose host has died.
_RECEIVER = """import binascii,hashlib,sys
def put(at,check,line):
 if f.tell()==at:
  b=binascii.a2b_base64(line)
  if hashlib.sha256(b).digest()[:4]!=check:return 0
  f.write(b)
 return 1"""


def _put(at: int, chunk: bytes, line: str) -> str:
    return f"put({at},{hashlib.sha256(chunk).digest()[:4]!r},{line})"


class Uploader:
    def __init__(self, repl: Repl) -> None:
        self._repl = repl
        repl.evaluate("0", _RECEIVER)

    def send(
        self, content: bytes, opening: str, progress: Callable[[int], object] = lambda _: None
    ) -> None:
        """Into the file that `opening` gives, which is left open as `f`.

        Standard input is several times faster than code, but only code has flow control.
        """
        before = f"f={opening}"
        for at in range(0, len(content) or 1, _CHUNK):
            chunk = content[at : at + _CHUNK]
            line = base64.b64encode(chunk) + b"\n"
            if not self._repl.try_with_input(_put(at, chunk, "sys.stdin.readline()"), line, before):
                self._repl.evaluate("0", before)
                self._send_in_code(at, chunk)
            before = ""
            progress(len(chunk))

    def _send_in_code(self, at: int, chunk: bytes) -> None:
        for start in range(0, len(chunk), _CHUNK_IN_CODE):
            part = chunk[start : start + _CHUNK_IN_CODE]
            if not self._repl.evaluate(_put(at + start, part, repr(base64.b64encode(part)))):
                raise DeviceError("a file was damaged on its way to the device; try again")


@contextmanager
def explained(doing: str) -> Iterator[None]:
    """Around our own code on a device, whose traceback would tell a user nothing."""
    try:
        yield
    except LinkError:
        raise
    except DeviceError as error:
        cause = str(error).rpartition("\n")[2]
        if cause.startswith("NameError"):  # it has forgotten what we defined
            raise LinkError(f"the device was reset while {doing}; {RESET_ADVICE}") from None
        if cause.startswith("MemoryError"):
            raise DeviceError(f"the device ran out of RAM while {doing}") from None
        if cause.startswith("OSError"):
            raise DeviceError(f"the device's file system failed while {doing}: {cause}") from None
        raise


def hold_in_ram(repl: Repl, files: Files) -> None:
    """Leaves them in `m`, a MemoryFiles."""
    # A command that was killed may have left its own mounted.
    fresh = "\nm=MemoryFiles()\nif FOLDER in sys.path:m.__exit__()"
    repl.evaluate("0", python_text("agent.memory") + fresh)
    uploader = Uploader(repl)
    for name, content in files.items():
        uploader.send(content, "io.BytesIO()")
        repl.evaluate("0", f"m.files[{name!r}]=f.getvalue()")
    repl.evaluate("0", "f=None")
