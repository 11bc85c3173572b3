"""Opens a file as the kind that it is."""

import contextlib
import csv
import itertools
from collections.abc import Iterator
from pathlib import Path

from ..errors import InputError
from . import arrays, edf
from .audio import AudioFile, is_audio
from .layout import find_layout, is_comment
from .log import LogFile
from .source import Source
from .table import TableFile
from .text import SAMPLE_LINES, TextFile, lines_of, read_text


@contextlib.contextmanager
def naming(path: Path) -> Iterator[None]:
    """Errors inside say which file they are about."""
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from None
    except (InputError, csv.Error) as error:
        raise InputError(error if str(path) in str(error) else f"{path}: {error}") from None


def _open_text(path: Path, one_signal: bool) -> TextFile:
    """As a table, unless that would leave numbers unread."""
    text = read_text(path)
    head = list(itertools.islice(lines_of(text), SAMPLE_LINES))
    if not (body := [line for line in head if not is_comment(line[1])]):
        raise InputError("it has no rows of numbers")
    log = LogFile(path, text, body)
    layout = find_layout(head, one_signal)
    if layout is None and not log.signals:
        raise InputError("it has no rows of numbers")
    if layout is None:
        return log
    # Values on lines of their own, or a pair such as 640,597 behind a time stamp
    several = log.is_in_turns() or (layout.separator == " " and len(log.signals) > 1)
    if several and len(layout.numeric) == 1:
        return log
    header_fits_only_a_table = any(layout.names) and not log.has_header and not any(log.names)
    if log.coverage() > layout.coverage + 1 and not header_fits_only_a_table:
        return log
    return TableFile(path, text, layout)


def open_source(path: Path, one_signal: bool) -> Source:
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a file")
    if not path.stat().st_size:
        raise InputError(f"{path} is empty")
    if path.suffix.lower() in arrays.SUFFIXES:
        return arrays.ArrayFile(path)
    if path.suffix.lower() in edf.SUFFIXES:
        return edf.EdfFile(path)
    return AudioFile(path) if is_audio(path) else _open_text(path, one_signal)
