"""Writes firmware/package.json, the list of files that `mpremote mip install` copies."""

import json

from adaptfir_host.build.package import version
from adaptfir_host.build.source import FIRMWARE

PACKAGE_FILE = FIRMWARE.parent / "package.json"


def package_text() -> str:
    paths = sorted(path.relative_to(FIRMWARE.parent).as_posix() for path in FIRMWARE.rglob("*.py"))
    urls = ",\n".join(f"    {json.dumps([path, path])}" for path in paths)
    return f'{{\n  "version": "{version()}",\n  "urls": [\n{urls}\n  ]\n}}\n'


if __name__ == "__main__":
    PACKAGE_FILE.write_text(package_text())
