"""Builds the firmware package: each file's path below `adaptfir/`, and its bytes.

Kernels that Python uses move to a module of their own, `kernels/hum.py` to `_hum`. A module is left
out if nothing else in it defines a name.
"""

import ast
import functools
import hashlib
import importlib.metadata
import re
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from ..files import cache_dir, replacing
from . import precompiled
from .builds import Files, kernel_file, python_file
from .plain import without_viper
from .platforms import Platform
from .printing import printed
from .program import Program, gather
from .source import (
    FIRMWARE,
    Module,
    constant_value,
    folder_digest,
    imported_module,
    is_kernel,
    module_names,
    read_module,
)
from .tree import Transformer, assign, clone, load


@functools.cache
def _compiler_digest() -> bytes:
    return folder_digest(Path(__file__).parent)


@functools.cache
def identity(root: Path = FIRMWARE) -> str:
    """Names the firmware's source together with the code that builds it."""
    return hashlib.sha256(folder_digest(root) + _compiler_digest()).hexdigest()[:16]


def version() -> str:
    text = (FIRMWARE / "__init__.py").read_text(encoding="utf-8")
    return str(re.findall(r'__version__ = "(.*)"', text)[0])


@dataclass
class _Wanted:
    """What Python imports from one compiled module."""

    home: Module
    known_slots: dict[str, int]
    exports: dict[str, None] = field(default_factory=dict)

    def program(self) -> Program:
        return gather(self.home, self.exports, self.known_slots)


def _names_outside_kernels(node: ast.AST) -> Iterator[str]:
    if isinstance(node, ast.Name):
        yield node.id
    elif not (isinstance(node, ast.FunctionDef) and is_kernel(node)):
        for child in ast.iter_child_nodes(node):
            yield from _names_outside_kernels(child)


class _Python(Transformer):
    """A module less its kernels, its constants and what only mypy reads."""

    def __init__(self, module: Module, build: str, wanted: dict[str, _Wanted]) -> None:
        self._module = module
        self._build = build
        self._wanted = wanted
        self._python_names = set(_names_outside_kernels(module.tree))
        self._kernel_names = {kernel.node.lineno: name for name, kernel in module.kernels.items()}

    def _import(self, home: Module, names: list[str], at: ast.stmt) -> ast.stmt:
        # Only the native build gains enough from a copy of the kernels for each importer.
        known_slots = self._module.known_slots if self._build == "native" else {}
        stem = "_" + (self._module if known_slots else home).name.rpartition(".")[2]
        wanted = self._wanted.setdefault(stem, _Wanted(home, known_slots))
        assert wanted.home.path == home.path, (
            f"{home.path} and {wanted.home.path} would both be {stem}"
        )
        wanted.exports |= dict.fromkeys(names)
        level = self._module.name.count(".") + 1
        return ast.copy_location(ast.ImportFrom(stem, [ast.alias(n) for n in names], level), at)

    def visit_ImportFrom(self, node: ast.ImportFrom) -> list[ast.stmt]:
        source = imported_module(self._module.name, node) if node.level else ""
        home = next((m for m in self._module.imports.values() if m.name == source), None)
        names = [alias.name for alias in node.names]
        used = [n for n in names if home and n in home.kernels and n in self._python_names]
        gone = {*self._module.constants, *self._module.imports, "const"}
        node.names = [alias for alias in node.names if alias.name not in gone]
        kernels = [self._import(home, used, node)] if home and used else []
        return [*kernels, *[node] * bool(node.names)]

    def visit_Import(self, node: ast.Import) -> ast.stmt | None:
        return node if node.names[0].name in self._python_names else None

    def visit_If(self, node: ast.If) -> ast.AST | list[ast.stmt]:
        if ast.unparse(node.test) in ("TYPE_CHECKING", "_AS_WRITTEN"):
            return [self.visit(statement) for statement in node.orelse]
        return self.generic_visit(node)

    def visit_Assign(self, node: ast.Assign) -> ast.AST | None:
        target = ast.unparse(node.targets[0])
        gone = target in (*self._module.constants, "TYPE_CHECKING", "_AS_WRITTEN")
        return None if gone else self.generic_visit(node)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST | None:
        plain = node.value and ast.Assign([node.target], node.value, lineno=node.lineno)
        return plain and self.visit(plain)

    def visit_Name(self, node: ast.Name) -> ast.expr:
        value = constant_value(node, self._module.constants)
        return node if value is None else ast.Constant(value)

    def visit_arg(self, node: ast.arg) -> ast.arg:
        return ast.arg(node.arg)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST | list[ast.stmt]:
        if not is_kernel(node):
            node.returns = None
            return self.generic_visit(node)
        name = self._kernel_names[node.lineno]
        kernel = self._module.kernels[name]
        if kernel.intrinsic:  # viper inlines those that it can, and native has its own
            if self._build == "plain":
                return without_viper(node)
            return [node] * (self._build == "viper" and kernel.out_of_line)
        if kernel.owner:  # the name is local to the class, and is deleted again
            return [
                self._import(self._module, [name], node),
                ast.copy_location(assign(node.name, load(name)), node),
                ast.Delete([ast.Name(name, ast.Del())], lineno=node.lineno),
            ]
        return [self._import(self._module, [name], node)] if name in self._python_names else []


def _parts(build: str, root: Path) -> tuple[dict[str, str], dict[str, _Wanted]]:
    texts: dict[str, str] = {}
    wanted: dict[str, _Wanted] = {}
    for name in module_names(root):
        module = read_module(name, root)
        body = _Python(module, build, wanted).visit(clone(module.tree)).body
        if any(isinstance(s, ast.FunctionDef | ast.ClassDef | ast.Assign) for s in body):
            texts[name] = printed(body, keep_lines=True)
    return texts, wanted


def split(build: str, root: Path = FIRMWARE) -> tuple[dict[str, str], dict[str, Program]]:
    """The modules that stay Python, by dotted name, and the modules of kernels."""
    texts, wanted = _parts(build, root)
    return texts, {stem: entry.program() for stem, entry in wanted.items()}


def python_text(name: str) -> str:
    """A module with no kernels, as the builds have it."""
    module = read_module(name)
    return printed(_Python(module, "plain", {}).visit(clone(module.tree)).body)


@functools.cache
def _tools() -> list[str]:
    return [
        f"{d.name}{d.version}"
        for name in ("llvmlite", "mpy_cross")
        for d in importlib.metadata.distributions(name=name)
    ]


def _recipe(build: str, platform: Platform) -> list[str]:
    """All that a build depends on, but for the sources."""
    recipe = [build, platform.architecture, str(platform.takes_bytecode), *_tools()]
    if platform.native_is_precompiled:
        recipe.append(hashlib.sha256(precompiled.FILE.read_bytes()).hexdigest()[:8])
    return recipe


def _cached(path: Path, make: Callable[[], Files]) -> Files:
    if not zipfile.is_zipfile(path):
        files = make()
        with replacing(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
            for name, content in files.items():
                archive.writestr(name, content)
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def _cached_module(sources: object, make: Callable[[], Files]) -> Files:
    """So that an edit compiles again only the modules that it reaches."""
    key = hashlib.sha256(repr(sources).encode() + _compiler_digest()).hexdigest()[:24]
    return _cached(cache_dir("builds", "modules") / f"{key}.zip", make)


def _build(build: str, platform: Platform, root: Path) -> Files:
    texts, wanted = _parts(build, root)
    recipe = _recipe(build, platform)

    def python(name: str, text: str) -> Files:
        # A board keeps each name in its heap for good, and has the bare one already.
        return _cached_module(
            (recipe[1:], name, text),
            lambda: python_file(name.replace(".", "/"), text, platform, suffix=""),
        )

    def kernels(stem: str, entry: _Wanted) -> Files:
        return _cached_module(
            (recipe, stem, entry.home.digest, entry.exports, entry.known_slots),
            lambda: kernel_file(stem, entry.program(), build, platform),
        )

    files: Files = {}
    for name, text in texts.items():
        files |= python(name, text)
    for stem, entry in wanted.items():
        files |= kernels(stem, entry)
    return files


def build_package(build: str, platform: Platform, root: Path = FIRMWARE) -> Files:
    if build == "source":
        paths = sorted(root.rglob("*.py"))
        return {p.relative_to(root).as_posix(): p.read_text("utf-8").encode() for p in paths}
    name = "-".join([identity(root), *_recipe(build, platform)])
    return _cached(cache_dir("builds") / f"{name}.zip", lambda: _build(build, platform, root))


def unpacked(build: str, platform: Platform, root: Path = FIRMWARE) -> Path:
    """A cached folder to put on a unix port's sys.path."""
    files = build_package(build, platform, root)
    folder = cache_dir("unpacked", hashlib.sha256(repr(files).encode()).hexdigest()[:16])
    for name, content in files.items():
        path = folder / "adaptfir" / name
        if not path.is_file() or path.read_bytes() != content:
            path.parent.mkdir(parents=True, exist_ok=True)
            with replacing(path) as scratch:
                scratch.write_bytes(content)
    return folder
