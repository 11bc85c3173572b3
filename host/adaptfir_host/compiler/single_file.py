"""Builds a user's own file. Its kernels move to a module beside it, and the rest stays as typed."""

import ast
import hashlib
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from .builds import Files, kernel_file
from .platforms import Platform
from .program import gather
from .source import Kernel, Module, SubsetError, is_kernel, parse_module
from .tree import HOME, POINTER_BYTES, return_type, walk

_WRAPPERS = ("staticmethod", "classmethod")


@dataclass(frozen=True)
class BuiltFile:
    text: str  # to run as the file itself, line for line
    files: Files  # which it imports
    build: str
    note: str = ""  # why it is not the fastest build


def _global_bindings(tree: ast.Module) -> Counter[str]:
    """How often the module binds each of its names, at most."""
    counts: Counter[str] = Counter()
    waiting: list[ast.AST] = list(tree.body)
    while waiting:
        match node := waiting.pop():
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
                counts[name] += 1
                continue
            case ast.Name(name, ast.Store() | ast.Del()):
                counts[name] += 1
            case ast.alias(name, renamed):
                counts[renamed or name.partition(".")[0]] += 1
        waiting += ast.iter_child_nodes(node)
    counts.update(name for n in walk([tree]) if isinstance(n, ast.Global) for name in n.names)
    return counts


def _check_kernel(module: Module, name: str, kernel: Kernel, bindings: Counter[str]) -> None:
    """Calls between kernels are resolved here, so a kernel's name must keep its meaning."""
    outer = [ast.unparse(decorator) for decorator in kernel.node.decorator_list[:-1]]
    if set(outer) - set(_WRAPPERS if kernel.owner else ()):
        raise SubsetError.at(module.path, kernel.node, "a kernel has no other decorator")
    if bindings[name] > (not kernel.owner):
        raise SubsetError.at(module.path, kernel.node, f"{name} is bound somewhere else too")
    if return_type(kernel.node) in POINTER_BYTES:
        raise SubsetError.at(module.path, kernel.node, "it returns a pointer")


def _without_kernels(module: Module, stem: str) -> str:
    lines = list(module.lines)
    for name, kernel in module.kernels.items():
        node = kernel.node
        first, last = node.decorator_list[0].lineno - 1, node.end_lineno or node.lineno
        value = f"__import__({stem!r}).{name}"
        for decorator in reversed(node.decorator_list[:-1]):
            value = f"{ast.unparse(decorator)}({value})"
        indent = lines[node.lineno - 1][: node.col_offset]
        home = f"__import__({stem!r}).{HOME} = __import__(__name__)"
        lines[first:last] = [f"{indent}{home}; {node.name} = {value}"] + [""] * (last - first - 1)
    return "\n".join(lines)


def _compiled(path: Path, text: str, build: str, platform: Platform) -> BuiltFile:
    module = parse_module(path.stem, path, text)
    bindings = _global_bindings(module.tree)
    for name, kernel in module.kernels.items():
        _check_kernel(module, name, kernel, bindings)
    program = gather(module, module.kernels, globals_at_home=bindings)
    stem = "_kernels_" + hashlib.sha256((build + text).encode()).hexdigest()[:8]
    try:
        files = kernel_file(stem, program, build, platform)
    except SubsetError as error:
        line = min(kernel.node.lineno for kernel in module.kernels.values())
        raise SubsetError(f"{path}:{line}: {str(error).replace(stem + '.py', 'it')}") from None
    return BuiltFile(_without_kernels(module, stem), files, build)


def build_file(path: Path, text: str, wanted: str | None, platform: Platform) -> BuiltFile:
    """With no build wanted, kernels outside the subset are left to the device's own viper."""
    build = platform.choose(wanted)
    if build == "native" and platform.native_is_precompiled:
        build = platform.builds()[1]  # the next fastest
    if not any(map(is_kernel, walk([ast.parse(text)]))):
        return BuiltFile(text, {}, "source")
    if build == "source" and platform.word_bits == 32:
        return BuiltFile(text, {}, "source")
    try:
        # A 64-bit viper is not what a board would compute.
        return _compiled(path, text, "plain" if build == "source" else build, platform)
    except SubsetError as error:
        if wanted not in (None, "source") or "source" not in platform.builds():
            raise
        how = "It ran as it stands"
        if platform.word_bits > 32:
            how += ", with 64-bit ints where a board (or pico-sim, or qemu) has 32"
        return BuiltFile(text, {}, "source", f"{how}, since {error}")
