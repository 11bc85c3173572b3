"""Reads a MicroPython module: its constants, its kernels, and the comments that steer a build."""

import ast
import functools
import hashlib
import operator
import re
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from ..errors import InputError
from .tree import APART, HALVES, KEEPS_SLOTS, RARELY, identifiers, marked, walk

_HERE = Path(__file__).resolve().parent
_IN_WHEEL = _HERE.parent / "firmware" / "adaptfir"
FIRMWARE = _IN_WHEEL if _IN_WHEEL.is_dir() else _HERE.parents[2] / "firmware" / "adaptfir"

OPERATIONS: dict[type[ast.AST], Callable[..., int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.LShift: operator.lshift,
    ast.RShift: operator.rshift,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
}
_UNARY_OPERATIONS: dict[type[ast.AST], Callable[[int], int]] = {
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Invert: operator.invert,
}
_LONGEST_SHIFT = 256


class SubsetError(InputError):
    """A kernel uses something that the builds do not translate."""

    @classmethod
    def at(cls, path: Path | str, node: ast.AST, reason: str) -> "SubsetError":
        quoted = ast.unparse(node).removeprefix("@micropython.viper\n").split("\n")[0]
        line = getattr(node, "lineno", 1)
        return cls(f"{path}:{line}: `{quoted[:60]}` is outside the kernel subset: {reason}")


@dataclass(frozen=True)
class Kernel:
    """A function under `@micropython.viper`, as it was written."""

    node: ast.FunctionDef
    constants: dict[str, int]  # those defined above it
    owner: str  # the class of a method, or ""
    out_of_line: bool
    intrinsic: bool  # outside the subset: the native back end has a version of its own
    one_copy: bool  # out of line in native code, where a call is cheap


@dataclass(eq=False)
class Module:
    name: str  # dotted, below its package: "kernels.gradient"
    path: Path
    lines: list[str]
    tree: ast.Module
    constants: dict[str, int] = field(default_factory=dict)
    kernels: dict[str, Kernel] = field(default_factory=dict)
    imports: dict[str, "Module"] = field(default_factory=dict)  # the home of each imported kernel

    @functools.cached_property
    def identifiers(self) -> set[str]:
        return identifiers([self.tree])

    @functools.cached_property
    def digest(self) -> bytes:
        """Of all that its kernels are built from, wherever the files lie."""
        constants = [self.constants, *(kernel.constants for kernel in self.kernels.values())]
        imports = {name: home.digest for name, home in self.imports.items()}
        return hashlib.sha256(repr([self.name, self.lines, constants, imports]).encode()).digest()

    @functools.cached_property
    def in_range(self) -> bool:
        """Whether it promises that its arithmetic needs no guarding; see docs/builds.md."""
        return "# kernels stay in range" in self.lines

    @functools.cached_property
    def known_slots(self) -> dict[str, int]:
        """From `name = VALUE  # fills SLOT`: what `[SLOT]` holds in the kernels that it imports."""
        return {
            pragma[1]: value
            for node in walk([self.tree])
            if isinstance(node, ast.Assign)
            and (pragma := re.search(r"# fills (\w+)", self.lines[node.lineno - 1]))
            and (value := constant_value(node.value, self.constants)) is not None
        }


def constant_value(node: ast.expr, constants: dict[str, int]) -> int | None:
    """An expression of literals and constants, worked out exactly, as MicroPython's parser does."""
    match node:
        case ast.Constant(value) if type(value) is int:
            return value
        case ast.Name(name):
            return constants.get(name)
        case ast.UnaryOp(sign, operand) if type(sign) in _UNARY_OPERATIONS:
            inner = constant_value(operand, constants)
            return None if inner is None else _UNARY_OPERATIONS[type(sign)](inner)
        case ast.BinOp(left, operation, right) if type(operation) in OPERATIONS:
            second = constant_value(right, constants)
            if second is None or (first := constant_value(left, constants)) is None:
                return None
            if isinstance(operation, ast.FloorDiv | ast.Mod) and not second:
                return None
            if isinstance(operation, ast.LShift | ast.RShift) and not 0 <= second < _LONGEST_SHIFT:
                return None
            return OPERATIONS[type(operation)](first, second)
    return None


def is_kernel(node: ast.AST) -> bool:
    decorators = getattr(node, "decorator_list", [])
    return any(ast.unparse(decorator) == "micropython.viper" for decorator in decorators)


def imported_module(importer: str, statement: ast.ImportFrom) -> str:
    """The dotted name, below the package, that a relative import in `importer` means."""
    folders = importer.split(".")[: -statement.level]
    return ".".join([*folders, statement.module or "__init__"])


def _statements(tree: ast.Module) -> Iterator[tuple[str, ast.stmt]]:
    """Those of the module and of its classes, each with its class's name."""
    for statement in tree.body:
        if isinstance(statement, ast.ClassDef):
            yield from ((statement.name, member) for member in statement.body)
        else:
            yield "", statement


def _attach_marks(module: Module, function: ast.FunctionDef) -> None:
    """Comments travel in the nodes, so that copies keep them. A promise needs `in_range`."""
    for node in walk([function]):
        if isinstance(node, ast.For):
            pragma = re.search(r"# unroll (\d+)", module.lines[node.lineno - 1])
            node.type_comment = pragma and pragma[1]
            for promise in (APART, KEEPS_SLOTS):
                marked(node, promise, module.in_range and promise in module.lines[node.lineno - 1])
        elif isinstance(node, ast.If):
            marked(node, RARELY, RARELY in module.lines[node.lineno - 1])
        elif isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult) and module.in_range:
            node.op = marked(ast.Mult(), HALVES, HALVES in module.lines[node.lineno - 1])


def _add_kernel(module: Module, function: ast.FunctionDef, owner: str) -> None:
    _attach_marks(module, function)
    signature = " ".join(module.lines[function.lineno - 1 : function.body[0].lineno - 1])
    name = f"{owner}_{function.name}" if owner else function.name
    if name in module.kernels:
        raise SubsetError.at(module.path, function, f"another kernel is called {name}")
    module.kernels[name] = Kernel(
        function,
        dict(module.constants),
        owner,
        out_of_line="# out of line" in signature,
        intrinsic="# intrinsic" in signature,
        one_copy="# one copy" in signature,
    )


def parse_module(
    name: str, path: Path, text: str, sibling: Callable[[str], Module | None] = lambda _: None
) -> Module:
    """`sibling` reads another module of the same package."""
    try:
        module = Module(name, path, text.split("\n"), ast.parse(text, str(path)))
    except (SyntaxError, ValueError) as error:
        line, complaint = getattr(error, "lineno", None) or 1, getattr(error, "msg", error)
        raise InputError(f"{path}:{line}: {complaint}") from None
    for owner, statement in _statements(module.tree):
        match statement:
            case ast.Assign([ast.Name(target)], ast.Call(ast.Name("const"), [expression])):
                if (value := constant_value(expression, module.constants)) is not None:
                    module.constants[target] = value
            case ast.ImportFrom(names=aliases) if statement.level and (
                other := sibling(imported_module(name, statement))
            ):
                for alias in (alias for alias in aliases if not alias.asname):
                    if alias.name in other.constants:
                        module.constants[alias.name] = other.constants[alias.name]
                    elif alias.name in other.kernels:
                        module.imports[alias.name] = other
            case ast.FunctionDef() if is_kernel(statement):
                _add_kernel(module, statement, owner)
    found = [kernel.node for kernel in module.kernels.values()]
    for node in walk([module.tree]):
        if is_kernel(node) and node not in found:
            raise SubsetError.at(path, node, "a kernel belongs to a module or to its classes")
    return module


def folder_digest(folder: Path) -> bytes:
    texts = (path.read_text(encoding="utf-8") for path in sorted(folder.rglob("*.py")))
    return hashlib.sha256("\0".join(texts).encode()).digest()


def module_names(root: Path = FIRMWARE) -> list[str]:
    return sorted(".".join(p.relative_to(root).with_suffix("").parts) for p in root.rglob("*.py"))


_READING = threading.RLock()


def read_module(name: str, root: Path = FIRMWARE) -> Module:
    """One module of a package. Modules are told apart by identity, so threads must share each."""
    with _READING:
        return _read_module(name, root)


@functools.cache
def _read_module(name: str, root: Path) -> Module:
    def sibling(other: str) -> Module | None:
        is_package = other.endswith("__init__") or root.joinpath(*other.split(".")).is_dir()
        return None if is_package else read_module(other, root)

    path = root.joinpath(*name.split(".")).with_suffix(".py")
    return parse_module(name, path, path.read_text(encoding="utf-8"), sibling)
