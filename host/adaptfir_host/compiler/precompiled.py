"""The firmware's native modules for Xtensa, which the package carries, since pip has no compiler.

Each is stored with a digest of its kernels and of the compiler, and is given out only for those.
"""

import ast
import base64
import hashlib
import json
from pathlib import Path

from ..errors import InputError
from .program import Program
from .source import Module, folder_digest
from .tree import comment_marks, walk

FILE = Path(__file__).with_name("xtensa_kernels.json")
COMMAND = "python3 tools/dev.py python tools/compile_xtensa.py"


class StaleCodeError(InputError):
    """The kernels or the compiler have been edited since the file was written."""


def _described(part: object) -> object:
    """The same under every Python, and wherever the files lie."""
    match part:
        case ast.AST():
            markable = (node for node in walk([part]) if isinstance(node, ast.stmt | ast.operator))
            return ast.unparse(part), list(map(comment_marks, markable))
        case Module():
            return part.name
        case dict():
            return [(name, _described(value)) for name, value in part.items()]
        case set():
            return sorted(part)
    return part


def _origin(program: Program) -> str:
    facts = _described(vars(program))
    compiler = folder_digest(Path(__file__).parent)
    return hashlib.sha256(repr(facts).encode() + compiler).hexdigest()[:16]


def file_text(modules: dict[str, tuple[Program, bytes]]) -> str:
    entries = {
        stem: {"origin": _origin(program), "mpy": base64.b64encode(mpy).decode()}
        for stem, (program, mpy) in modules.items()
    }
    return json.dumps(entries, indent=1, sort_keys=True) + "\n"


def native_module(stem: str, program: Program) -> bytes:
    entry = json.loads(FILE.read_bytes()).get(stem)
    if entry is None or entry["origin"] != _origin(program):
        raise StaleCodeError(
            f"the Xtensa machine code for {stem} is older than its kernels or the compiler; renew"
            f" it with `{COMMAND}`, or give --build viper"
        )
    return base64.b64decode(entry["mpy"])
