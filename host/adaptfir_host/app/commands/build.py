import shlex
from pathlib import Path
from typing import Annotated

from .. import options


def build(
    board: Annotated[str, options.option("Such as pico, pico2, esp32-s3 or RPI_PICO_W.", "NAME")],
    out: Annotated[Path, options.option("Where to write the package.", "FOLDER")],
    build: options.Build = None,
) -> None:
    """Write the fastest build for a board, as a folder for `mpremote mip install`."""
    from ...compiler.boards import board_platform
    from ...compiler.mip import write_package
    from ...compiler.package import build_package

    platform = board_platform(board)
    chosen = platform.choose(build)
    files = build_package(chosen, platform)
    description = f"the {chosen} build for {platform.architecture}"
    listing = write_package(out, files, description)
    kilobytes = sum(map(len, files.values())) / 1000
    lines = [
        f"Wrote {description} to {out}: {len(files)} files, {kilobytes:.0f} kB. To install it:",
        f"  mpremote mip install {shlex.quote(listing.as_posix())}",
    ]
    if not any(name.endswith(".py") for name in files):
        lines.append(
            "If the board has adaptfir as .py files, remove them first: they would hide these."
        )
    options.finish({}, False, "\n".join(lines))
