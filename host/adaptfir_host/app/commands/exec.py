import io
import sys
from pathlib import Path
from typing import Annotated

import typer

from .. import options


def exec_script(
    script: Annotated[Path, typer.Argument(metavar="SCRIPT", help="A MicroPython file.")],
    target: options.Target = None,
    build: options.Build = None,
) -> None:
    """Run a script on a device, with adaptfir and the modules beside it."""
    from ...device.script import ScriptError, run_script, script_files
    from ...device.targets import open_target

    script_files(script)  # a mistyped name must not stop a board's main.py
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    with open_target(target, build) as device:
        try:
            status = run_script(device, script, lambda text: print(text, end="", flush=True))
        except ScriptError as error:
            if target or "ImportError" not in str(error).rpartition("\n")[2]:
                raise
            hint = f"It ran on {device.name}; --target auto runs it on a board."
            raise ScriptError(f"{error}\n{hint}") from None
    raise typer.Exit(status if 0 <= status < 256 else 1)
