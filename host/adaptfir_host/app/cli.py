"""The `adaptfir` command."""

import signal
import sys

import typer

from ..errors import AdaptfirError
from .commands import bench, check, demo, flash, replay, run, tune

app = typer.Typer(
    help="Integer-only adaptive filters for MicroPython boards.\n\nExit status: 0 passed; 1"
    " the device"
    " disagrees with the reference; 2 bad input or usage; 3 the device or the link failed.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    demo.demo,
    run.run,
    replay.replay,
    tune.tune,
    check.check,
    flash.flash,
    bench.bench,
):
    app.command()(command)


def main() -> None:
    # As an exit, so that a terminated command still frees its board and its scratch files.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    try:
        app(prog_name="adaptfir")
    except AdaptfirError as error:
        print(f"adaptfir: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
