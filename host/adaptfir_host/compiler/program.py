"""Gathers a module's kernels and their helpers, and runs the passes over them."""

import ast
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from .arithmetic import GUARDS, Guard
from .fold import KnownSlots, fold
from .inline import Inliner, can_inline
from .loops import Loops
from .source import Module, SubsetError
from .subset import checked
from .tree import Names, Substitute, assignments, called_name, clone, load, parameter_names, walk

_MOST_INLINED_NODES = 1500  # or helpers that call helpers could grow without limit


@dataclass(frozen=True)
class Program:
    functions: dict[str, ast.FunctionDef]  # checked against the subset
    exports: list[str]  # those that Python calls
    out_of_line: set[str]
    intrinsics: dict[str, Module]  # and their homes
    in_range: bool
    one_copy: set[str]
    hot_pointers: dict[str, int] = field(default_factory=dict)


def _callees(function: ast.FunctionDef) -> list[str]:
    return [name for node in walk(function.body) if (name := called_name(node))]


def _homes(module: Module) -> dict[str, Module]:
    """Its kernels and those of the modules that it imports from, in one namespace."""
    homes = dict.fromkeys(module.kernels, module)
    for other in dict.fromkeys(module.imports.values()):
        for name, home in _homes(other).items():
            if homes.setdefault(name, home) is not home:
                raise SubsetError.at(
                    home.path, home.kernels[name].node, f"{homes[name].path} has that name too"
                )
    return homes


def gather(
    module: Module,
    exports: Iterable[str],
    known_slots: dict[str, int] | None = None,
    globals_at_home: Iterable[str] = (),
) -> Program:
    homes = _homes(module)
    in_range = all(
        home.in_range for name, home in homes.items() if not home.kernels[name].intrinsic
    )
    homes |= dict.fromkeys(GUARDS.kernels, GUARDS)
    functions: dict[str, ast.FunctionDef] = {}
    intrinsics: dict[str, Module] = {}

    def add(name: str, callers: list[str]) -> None:
        home = homes[name]
        kernel = home.kernels[name]
        if name in callers:
            raise SubsetError.at(home.path, kernel.node, "it calls itself")
        if kernel.intrinsic and home is not module:
            intrinsics[name] = home
        elif name not in functions:
            function = checked(home, kernel, set(globals_at_home if home is module else ()))
            function.name = name
            KnownSlots(known_slots or {}).visit(function)
            functions[name] = Guard(in_range or home is GUARDS).visit(function)
            for callee in _callees(function):
                if callee in homes:
                    add(callee, [*callers, name])

    exports = list(exports)
    for name in exports:
        add(name, [])
    out_of_line = {name for name in functions if homes[name].kernels[name].out_of_line}
    one_copy = {name for name in functions if homes[name].kernels[name].one_copy}
    return Program(functions, exports, out_of_line, intrinsics, in_range, one_copy)


def _with_fresh_locals(function: ast.FunctionDef, names: Names) -> ast.FunctionDef:
    """So that none can hide a name that an inlined body uses."""
    function = clone(function)
    old = dict.fromkeys([*parameter_names(function), *assignments(function.body)])
    fresh = {name: names.fresh(name) for name in old}
    for parameter in function.args.args:
        parameter.arg = fresh[parameter.arg]
    rename = Substitute({name: load(new) for name, new in fresh.items()})
    function.body = [rename.visit(statement) for statement in function.body]
    return function


def _worth_inlining(program: Program) -> set[str]:
    sizes: dict[str, int] = {}  # with their own helpers inlined; 0 for those that stay calls

    def size(name: str) -> int:
        if name not in sizes and name in program.functions:
            function = program.functions[name]
            nodes = sum(1 for _ in walk(function.body)) + sum(map(size, _callees(function)))
            suits = name not in program.out_of_line and can_inline(function)
            sizes[name] = nodes if suits and nodes <= _MOST_INLINED_NODES else 0
        return sizes.get(name, 0)

    return set(filter(size, program.functions))


def optimised(program: Program, cheap_calls: bool = True) -> Program:
    """Inlined, folded and with only `while` loops, for the viper and native back ends."""
    names = Names(program.functions.values())
    if cheap_calls:
        program = replace(program, out_of_line=program.out_of_line | program.one_copy)
    inlined = _worth_inlining(program)
    # The order of operands must allow for what an intrinsic's source does.
    known = {name: home.kernels[name].node for name, home in program.intrinsics.items()}
    inliner = Inliner(known | program.functions, inlined, names)
    functions: dict[str, ast.FunctionDef] = {}
    hot_pointers: dict[str, int] = {}
    waiting = list(program.exports)
    while waiting:
        name = waiting.pop(0)
        if name in program.functions and name not in functions:
            functions[name] = function = _with_fresh_locals(program.functions[name], names)
            function.body = inliner.block(function.body)
            fold(function)
            loops = Loops(function, names, program.in_range)
            fold(loops.visit(function))
            hot_pointers |= loops.hot_pointers
            waiting += _callees(function)
    return replace(program, functions=functions, hot_pointers=hot_pointers)
