"""Rewrites the two lists that MicroPython cannot work out for itself.

firmware/package.json   the files that `mpremote mip install` copies
shared/names.py         the names that the package offers
"""

import ast
import json
import re
import textwrap

from adaptfir_host.compiler.package import version
from adaptfir_host.compiler.source import FIRMWARE

PACKAGE_FILE = FIRMWARE.parent / "package.json"
NAMES_FILE = FIRMWARE / "shared" / "names.py"


def package_text() -> str:
    paths = sorted(path.relative_to(FIRMWARE.parent).as_posix() for path in FIRMWARE.rglob("*.py"))
    urls = ",\n".join(f"    {json.dumps([path, path])}" for path in paths)
    return f'{{\n  "version": "{version()}",\n  "urls": [\n{urls}\n  ]\n}}\n'


def public_names() -> list[str]:
    """The package's constants, the class that each module's name spells, and the converters."""
    names = re.findall(r"^([A-Z_]+) = \d", (FIRMWARE / "__init__.py").read_text(), re.M)
    for path in sorted(FIRMWARE.glob("*.py")):
        for node in ast.parse(path.read_text()).body:
            if isinstance(node, ast.ClassDef):
                home = re.sub("(?<=[a-z])(?=[A-Z])", "_", node.name).lower()
                names += [node.name] * (home == path.stem)
            elif isinstance(node, ast.FunctionDef) and path.stem == "convert":
                names += [node.name] * (not node.name.startswith("_"))
    return names


def names_text() -> str:
    listed = textwrap.fill(" ".join(f'"{name}",' for name in public_names()), 96)
    lines = textwrap.indent(listed, "    ") + "\n"
    return re.sub(r"(NAMES = \(.*\n)(?: .*\n)*", rf"\1{lines}", NAMES_FILE.read_text())


if __name__ == "__main__":
    PACKAGE_FILE.write_text(package_text())
    NAMES_FILE.write_text(names_text())
