"""A kernel module made ready for the viper and native back ends."""

import ast
import copy
from dataclasses import dataclass
from pathlib import Path

from .fold import KnownSlots, fold
from .inline import Inliner
from .loops import Loops
from .source import (
    POINTER_BYTES,
    Kernel,
    Module,
    called_name,
    parameter_types,
    reachable_kernels,
)


@dataclass(frozen=True)
class Program:
    functions: dict[str, ast.FunctionDef]
    exports: list[str]


def prepare(module: Module, root: Path, known_slots: dict[int, int]) -> Program:
    kernels = {
        name: Kernel(KnownSlots(known_slots).visit(copy.deepcopy(kernel.node)), kernel.out_of_line)
        for name, kernel in reachable_kernels(module, root).items()
    }
    exports = [name for name, kernel in module.kernels.items() if kernel.exported]
    # Another module's public helpers are no entry points here.
    kernels = {
        name: Kernel(kernel.node, kernel.out_of_line or name in exports)
        for name, kernel in kernels.items()
    }
    functions: dict[str, ast.FunctionDef] = {}
    waiting = list(exports)
    while waiting:
        name = waiting.pop(0)
        if name in kernels and name not in functions:
            functions[name] = function = copy.deepcopy(kernels[name].node)
            function.body = Inliner(kernels).block(function.body)
            fold(function)
            fold(Loops().visit(function))
            waiting += map(called_name, ast.walk(function))
    return Program(functions, exports)


def local_types(function: ast.FunctionDef) -> dict[str, str]:
    """The type of each local that is not an int: "object" or a kind of pointer."""
    names = [parameter.arg for parameter in function.args.args]
    types = {n: t for n, t in zip(names, parameter_types(function), strict=True) if t != "int"}
    assignments = [node for node in ast.walk(function) if isinstance(node, ast.Assign)]
    known = -1
    while known < len(types):
        known = len(types)
        for node in assignments:
            kind = type_of(node.value, types)
            if isinstance(node.targets[0], ast.Name) and kind != "int":
                types[node.targets[0].id] = kind
    return types


def type_of(value: ast.expr, types: dict[str, str]) -> str:
    match value:
        case ast.Name(name) | ast.Call(ast.Name("offset"), [ast.Name(name), _]):
            return types.get(name, "int")
        case ast.Call(ast.Name(cast)) if cast in POINTER_BYTES:
            return cast
        case ast.Attribute():
            return "object"
    return "int"
