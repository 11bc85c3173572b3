"""Reads the firmware's source: its modules, their constants and their kernels."""

import ast
import functools
import re
from dataclasses import dataclass
from pathlib import Path

_HERE = Path(__file__).resolve().parent
_IN_WHEEL = _HERE.parent / "firmware" / "adaptfir"
FIRMWARE = _IN_WHEEL if _IN_WHEEL.is_dir() else _HERE.parents[2] / "firmware" / "adaptfir"

POINTER_BYTES = {"ptr8": 1, "ptr16": 2, "ptr32": 4}

_SUBSET = (
    *(ast.arguments, ast.arg, ast.Assign, ast.AugAssign, ast.If, ast.While, ast.For, ast.Return),
    ast.Break,
    *(ast.Expr, ast.Call, ast.Attribute, ast.Subscript, ast.Name, ast.Load, ast.Store),
    *(ast.BinOp, ast.Add, ast.Sub, ast.Mult, ast.FloorDiv, ast.LShift, ast.RShift),
    *(ast.BitAnd, ast.BitOr, ast.BitXor, ast.BoolOp, ast.And, ast.Or, ast.Not),
    *(ast.Eq, ast.NotEq, ast.Lt, ast.LtE, ast.Gt, ast.GtE),
)


class SubsetError(Exception):
    """A kernel uses something that the builds do not translate."""


@dataclass(frozen=True)
class Kernel:
    node: ast.FunctionDef
    out_of_line: bool

    @property
    def exported(self) -> bool:
        """Python calls the public kernels that take an object first."""
        return not self.node.name.startswith("_") and parameter_types(self.node)[0] == "object"


@dataclass(frozen=True)
class Module:
    name: str  # dotted, below the package: "kernels.gradient"
    tree: ast.Module  # constants are literals; annotations and imports for mypy are gone
    constants: dict[str, int]
    kernels: dict[str, Kernel]
    kernel_imports: tuple[str, ...]


def parameter_types(function: ast.FunctionDef) -> list[str]:
    return [ast.unparse(a.annotation) if a.annotation else "object" for a in function.args.args]


def return_type(function: ast.FunctionDef) -> str:
    return ast.unparse(function.returns) if function.returns else "object"


def called_name(node: ast.AST) -> str:
    return node.func.id if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) else ""


def module_names(root: Path = FIRMWARE) -> list[str]:
    return sorted(".".join(p.relative_to(root).with_suffix("").parts) for p in root.rglob("*.py"))


def evaluate(node: ast.expr) -> int:
    """The value of an expression of literals from the firmware's own source."""
    return int(eval(ast.unparse(node), {"__builtins__": {}}))


class _Literals(ast.NodeTransformer):
    def __init__(self, constants: dict[str, int]) -> None:
        self.constants = constants

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if isinstance(node.ctx, ast.Load) and node.id in self.constants:
            return ast.copy_location(ast.Constant(self.constants[node.id]), node)
        return node

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.op, ast.USub) and not any(
            isinstance(n, ast.Name) for n in ast.walk(node)
        ):
            return ast.copy_location(ast.Constant(evaluate(node)), node)
        return node


def _check_subset(function: ast.FunctionDef, path: Path) -> None:
    for statement in function.body:
        for node in ast.walk(statement):
            if isinstance(node, ast.UnaryOp):
                allowed = isinstance(node.op, ast.Not)  # -x and ~x overwrite x before 1.29
            elif isinstance(node, ast.Compare):
                allowed = len(node.ops) == 1
            elif isinstance(node, ast.Constant):
                allowed = isinstance(node.value, int) and -(2**30) <= node.value < 2**30
            elif isinstance(node, ast.For):
                allowed = called_name(node.iter) == "range" and not node.orelse
                allowed = allowed and isinstance(node.iter, ast.Call) and len(node.iter.args) < 3
            else:
                allowed = isinstance(node, _SUBSET)
            if not allowed:
                line = getattr(node, "lineno", statement.lineno)
                what = ast.unparse(node).split("\n")[0] or type(node).__name__
                raise SubsetError(f"{path}:{line}: `{what}` is outside the kernel subset")


def _read_kernel(function: ast.FunctionDef, lines: list[str], path: Path) -> Kernel:
    signature = "".join(lines[function.lineno - 1 : function.body[0].lineno - 1])
    if ast.get_docstring(function):
        del function.body[0]
    _check_subset(function, path)
    for node in ast.walk(function):
        if isinstance(node, ast.For):  # the count travels in the node, so that copies keep it
            pragma = re.search(r"# unroll (\d+)", lines[node.lineno - 1])
            node.type_comment = pragma and pragma[1]
    return Kernel(function, "# out of line" in signature)


@functools.cache
def read_module(name: str, root: Path = FIRMWARE) -> Module:
    path = root.joinpath(*name.split(".")).with_suffix(".py")
    text = path.read_text(encoding="utf-8")
    constants: dict[str, int] = {}
    kernels: dict[str, Kernel] = {}
    imports: list[str] = []
    body: list[ast.stmt] = []
    for statement in ast.parse(text, str(path)).body:
        statement = _Literals(constants).visit(statement)
        match statement:
            case ast.Assign([ast.Name(target)], ast.Call(ast.Name("const"), [value])):
                constants[target] = evaluate(value)
                continue
            case ast.Assign([ast.Name("TYPE_CHECKING")]) | ast.If(ast.Name("TYPE_CHECKING")):
                continue
            case ast.ImportFrom("micropython", [ast.alias("const")]):
                continue
            case ast.Import([ast.alias("micropython")]) if name != "agent":  # the decorator's
                continue
            case ast.ImportFrom(str(source), aliases, 1):
                source = f"kernels.{source}" if name.startswith("kernels.") else source
                if source.startswith("kernels."):
                    imports.append(source)
                    theirs = read_module(source, root).constants
                    constants |= {a.name: theirs[a.name] for a in aliases if a.name in theirs}
                    statement.names = [a for a in aliases if a.name not in theirs]
                    if not statement.names:
                        continue
            case ast.FunctionDef() if name.startswith("kernels."):
                kernels[statement.name] = _read_kernel(statement, text.splitlines(), path)
        body.append(statement)
    return Module(name, ast.Module(body, []), constants, kernels, tuple(imports))


def reachable_kernels(module: Module, root: Path = FIRMWARE) -> dict[str, Kernel]:
    """The module's kernels and those of the modules that it imports, in one namespace."""
    kernels = dict(module.kernels)
    for name in module.kernel_imports:
        for function, kernel in reachable_kernels(read_module(name, root), root).items():
            if kernels.setdefault(function, kernel) is not kernel:
                raise SubsetError(f"{module.name} and {name} both define {function}")
    return kernels
