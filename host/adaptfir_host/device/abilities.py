"""Finds out what a board's MicroPython lacks, before anything relies on it."""

from ..errors import DeviceError
from .repl import Repl

# Each as it is named to the user, and code that fails without it
_FOR_FILTERS = {
    "array": "import array",
    "struct": "import struct",
    "memoryview": "memoryview",
    "str.rpartition": "''.rpartition",
}
_FOR_COMMANDS = {
    "binascii": "from binascii import a2b_base64",
    "compile": "compile",
    "hashlib": "from hashlib import sha256",
    "io": "from io import BytesIO",
    "json": "from json import loads",
    "micropython.kbd_intr": "from micropython import kbd_intr",
    "os": "from os import ilistdir",
    "sys.stdin.buffer": "import sys;sys.stdin.buffer",
    "vfs": "from vfs import mount",
}
_FAILS = """def fails(code):
 try:exec(code,{})
 except(ImportError,AttributeError,NameError):return 1"""

_POLL = """import sys
def sees():
 try:import select;p=select.poll();p.register(sys.stdin,1)
 except Exception:return 0
 return len(p.poll(500))"""


def require_features(repl: Repl) -> None:
    needs = _FOR_FILTERS | _FOR_COMMANDS
    failed = repl.evaluate(f"[c for c in {list(needs.values())} if fails(c)]", _FAILS)
    if missing := [name for name, code in needs.items() if code in failed]:
        advice = (
            "use a MicroPython build that has more features"
            if _FOR_FILTERS.keys() & set(missing)
            else "the filters need none of that, and `adaptfir build` writes them for mpremote"
        )
        raise DeviceError(
            f"this board's MicroPython lacks {', '.join(missing)}, so adaptfir's commands cannot"
            f" use it; {advice}"
        )


def poll_sees_input(repl: Repl) -> bool:
    """An nRF's may not, on a UART. It is sent Ctrl-A, which the REPL takes harmlessly."""
    for _ in range(2):  # the line may lose it
        seen = repl.try_with_input("sees()", b"\x01", _POLL)
        repl.forget_prompt()
        if seen:
            return True
    return False
