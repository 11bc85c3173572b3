"""Progress bars and notes, on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Progress = Callable[[int], object]  # told how many more samples are done


def note(text: str) -> None:
    print(text, file=sys.stderr)


@contextmanager
def progress_bar(label: str, total: int | None = None) -> Iterator[Callable[..., None]]:
    """Yields a function that takes the amount just done and, if it has changed, the total."""
    if not sys.stderr.isatty():
        yield lambda *_: None
        return
    import rich.progress
    from rich.console import Console
    from rich.markup import escape

    with rich.progress.Progress(
        console=Console(stderr=True), transient=True, redirect_stdout=False
    ) as bars:
        task = bars.add_task(escape(label), total=total)
        yield lambda amount, total=None: bars.update(task, advance=amount, total=total)
