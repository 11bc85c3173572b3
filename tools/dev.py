"""Makes .venv, installs what is needed, and runs a task. It needs only Python 3.11 or later.

python3 tools/dev.py demo [OPTIONS]   the demo
python3 tools/dev.py test [OPTIONS]   the tests; options go to pytest
python3 tools/dev.py lint             ruff and mypy
python3 tools/dev.py python ARGS      Python in .venv, for the other tools
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
# More than the cores, since many tests wait for a slow line or a time-out.
TEST_WORKERS = min((os.cpu_count() or 1) + 4, 10)

TASKS: dict[str, list[list[str]]] = {
    "demo": [["-m", "adaptfir_host", "demo"]],
    "test": [["-m", "pytest", "-n", str(TEST_WORKERS), "--dist", "worksteal"]],
    "lint": [["-m", "ruff", "check"], ["-m", "ruff", "format", "--check"], ["-m", "mypy"]],
    "python": [[]],
}


def install() -> None:
    wanted = hashlib.sha256((ROOT / "pyproject.toml").read_bytes() + bytes(ROOT)).hexdigest()
    stamp = VENV / "installed"
    if PYTHON.exists() and stamp.exists() and stamp.read_text() == wanted:
        return
    print(f"Installing into {VENV}; the first time takes a minute or two.", file=sys.stderr)
    venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
    if subprocess.call([PYTHON, "-m", "pip", "install", "-q", "-e", ".[dev]"], cwd=ROOT):
        sys.exit("pip could not install adaptfir's dependencies; its messages are above")
    stamp.write_text(wanted)


def main() -> None:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("adaptfir needs Python 3.11 or later")
    task, *options = sys.argv[1:] or [""]
    if task not in TASKS:
        print(__doc__, file=sys.stderr)
        sys.exit(2)
    install()
    if task == "test":  # or each of its hundreds of processes would compile the sources again
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    for command in TASKS[task]:
        folder = ROOT if task in ("test", "lint") else None
        if status := subprocess.call([PYTHON, *command, *options], cwd=folder):
            sys.exit(status)


if __name__ == "__main__":
    main()
