"""The `adaptfir` command."""

import gc
import signal
import sys
import traceback
from typing import NoReturn

import typer

from ..errors import AdaptfirError, InputError
from .commands import bench, capture, check, demo, flash, replay, run, tune
from .commands.build import build
from .commands.exec import exec_script
from .printing import printable

_BAD_INPUT = InputError.exit_status
_INTERNAL_ERROR = 70  # Python's own 1 would say that the device disagrees

app = typer.Typer(
    help="Integer-only adaptive filters for MicroPython boards.\n\nExit status: 0 passed; 1"
    " the device disagrees with the reference; 2 bad input or usage; 3 the device or the link"
    " failed.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    demo.demo,
    capture.capture,
    run.run,
    replay.replay,
    tune.tune,
    check.check,
    flash.flash,
    bench.bench,
):
    app.command()(command)
app.command("exec")(exec_script)
app.command()(build)


def _stop(message: str, status: int) -> NoReturn:
    print(f"adaptfir: {printable(message)}", file=sys.stderr)
    sys.exit(status)


def main() -> None:
    # As an exit, so that a terminated command still frees its board and its scratch files.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    gc.set_threshold(100_000)  # imports and the compiler make many objects, and few cycles
    try:
        app(prog_name="adaptfir")
    except AdaptfirError as error:
        _stop(str(error), error.exit_status)
    except MemoryError:
        _stop("this computer has too little memory; cut the recording into parts", _BAD_INPUT)
    except (ImportError, OSError) as error:  # a full disk, or no memory to map a library into
        _stop(f"this computer failed: {str(error).strip().splitlines()[-1]}", _BAD_INPUT)
    except Exception:
        traceback.print_exc()
        _stop("that is a fault in adaptfir, and no verdict on the device", _INTERNAL_ERROR)
