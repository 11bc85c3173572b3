from typing import Annotated

from ...errors import InputError
from ...progress import progress_bar
from .. import options, printing
from ..options import option


def bench(
    target: options.Target = None,
    build: options.Build = None,
    names: Annotated[
        list[str] | None, option("Only this filter; may be repeated.", "NAME", "--filter")
    ] = None,
    taps: Annotated[list[int] | None, option("Only this length; may be repeated.", "N")] = None,
    block: Annotated[
        int, option("Samples in each call, a power of two up to 256; 0 times step().", "N")
    ] = 64,
    own: options.Own = None,
    make: options.Make = None,
    reference: options.Reference = None,
    as_json: options.AsJson = False,
) -> None:
    """Measure each filter's speed and memory on a device."""
    from ...device.bench import Bench, check_block, standard_rows, standard_vectors
    from ...device.device import Block
    from ...device.targets import open_target
    from ...models.spec import filter_name

    check_block(block)
    input_count = 2
    rows: list[tuple[Block, int]] = []
    if mine := options.own_block(own, make, reference):
        if names or taps or not block:
            raise InputError("--own takes no --filter or --taps, and a --block of at least 1")
        rows, input_count = [(mine, block)], mine.reference_inputs
    else:
        rows += standard_rows(list(map(filter_name, names or [])), taps or [], block)
    with open_target(target, build) as device, progress_bar("Timing", len(rows)) as advance:
        if not mine:
            device.need_firmware()
        report = Bench(device, standard_vectors()[-input_count:]).report(rows, advance)
    options.finish(report, as_json, printing.bench_summary(report))
