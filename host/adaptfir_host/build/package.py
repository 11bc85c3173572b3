"""Builds the firmware package: a file's path below `adaptfir/`, and its bytes."""

import ast
import functools
import hashlib
import importlib.metadata
import re
import subprocess
import tempfile
import zipfile
from pathlib import Path

from ..cache import cache_dir
from ..files import replacing
from .plain import to_plain
from .platforms import Platform
from .program import Program, prepare
from .source import FIRMWARE, evaluate, module_names, read_module
from .viper import to_viper

Files = dict[str, bytes]


def _digest(folder: Path) -> bytes:
    texts = (path.read_text(encoding="utf-8") for path in sorted(folder.rglob("*.py")))
    return hashlib.sha256("\0".join(texts).encode()).digest()


@functools.cache
def identity(root: Path = FIRMWARE) -> str:
    """Names the firmware's source together with the code that builds it."""
    return hashlib.sha256(_digest(root) + _digest(Path(__file__).parent)).hexdigest()[:16]


def mpy_cross(source: str, name: str, architecture: str = "none") -> bytes:
    import mpy_cross as compiler

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "module.py")
        path.write_text(source, encoding="utf-8")
        options = [] if architecture == "none" else [f"-march={architecture}"]
        process = compiler.run(*options, "-s", name, path, stderr=subprocess.PIPE, text=True)
        if complaint := process.communicate()[1]:
            raise SyntaxError(f"mpy-cross refused {name}: {complaint}")
        return path.with_suffix(".mpy").read_bytes()


def gradient_kind(name: str, root: Path = FIRMWARE) -> int | None:
    """The kind of the gradient filter that a module defines, if it defines one."""
    for node in ast.walk(read_module(name, root).tree):
        match node:
            case ast.Assign([ast.Name("_kind")], value):
                return evaluate(value)
    return None


def programs(architecture: str, specialise: bool, root: Path = FIRMWARE) -> dict[str, Program]:
    """The kernel modules that Python imports, with their helpers inlined.

    `kernels.hum` becomes `_hum`: a package of their own would cost every user heap.
    """
    pad = {read_module("kernels.fixed", root).constants["PAD"]: 32 * (architecture == "x64")}
    found = {}
    for name in module_names(root):
        module = read_module(name, root)
        if specialise and (kind := gradient_kind(name, root)) is not None:
            gradient = read_module("kernels.gradient", root)
            found[f"_{name}"] = prepare(gradient, root, pad | {gradient.constants["KIND"]: kind})
        elif (name == "kernels.gradient" and specialise) or name == "kernels.arguments":
            continue
        elif any(kernel.exported for kernel in module.kernels.values()):
            found[name.replace("kernels.", "_")] = prepare(module, root, pad)
    return found


def python_modules(build: str, root: Path = FIRMWARE) -> dict[str, str]:
    """The modules that stay Python in a build."""
    texts = {}
    for name in module_names(root):
        module = read_module(name, root)
        if build == "plain":
            texts[name] = to_plain(module.tree)
        elif not name.startswith("kernels.") and name != "buffers":
            texts[name] = to_plain(module.tree).replace("from .kernels.", "from ._")
            if build == "native":
                texts[name] = texts[name].replace("from ._gradient ", f"from ._{name} ")
    return texts


def _build(build: str, architecture: str, bytecode: bool, root: Path) -> Files:
    files = {}
    for name, text in python_modules(build, root).items():
        path = name.replace(".", "/")
        if bytecode:
            files[path + ".mpy"] = mpy_cross(text, path + ".py")
        else:
            files[path + ".py"] = text.encode()
    if build == "viper":
        probe = (root / "buffers.py").read_text(encoding="utf-8")
        files["buffers.mpy"] = mpy_cross(probe, "buffers.py", architecture)
    if build != "plain":
        for name, program in programs(architecture, build == "native", root).items():
            if build == "native":
                from .native import to_native

                files[name + ".mpy"] = to_native(program, "adaptfir", architecture)
            else:
                files[name + ".mpy"] = mpy_cross(to_viper(program), name, architecture)
    return files


def build_package(build: str, platform: Platform, root: Path = FIRMWARE) -> Files:
    if build == "source":
        paths = sorted(root.rglob("*.py"))
        return {p.relative_to(root).as_posix(): p.read_text("utf-8").encode() for p in paths}
    recipe = (build, platform.architecture, platform.takes_bytecode)
    tools = [
        f"{d.name}{d.version}"
        for name in ("llvmlite", "mpy_cross")
        for d in importlib.metadata.distributions(name=name)
    ]
    path = cache_dir("builds") / ("-".join([identity(root), *map(str, recipe), *tools]) + ".zip")
    if not zipfile.is_zipfile(path):
        with replacing(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
            for name, content in _build(*recipe, root).items():
                archive.writestr(name, content)
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def version() -> str:
    text = (FIRMWARE / "__init__.py").read_text(encoding="utf-8")
    return str(re.findall(r'__version__ = "(.*)"', text)[0])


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
