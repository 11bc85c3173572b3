from typing import Annotated

from ...errors import InputError
from ...models.choices import DEFAULT_FILTER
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
    settings: options.Settings = None,
    canceller: Annotated[
        bool, option("Each filter inside Canceller, or alone.", None, "--canceller/--bare")
    ] = False,
    delay: Annotated[int, option("x's delay; for all but echo, it implies --canceller.", "N")] = 0,
    hum: options.Hum = None,
    notch: options.Notch = False,
    enhance: options.Enhance = False,
    band: options.Band = None,
    decimate: options.Decimate = None,
    rate: Annotated[float | None, option("Samples a second, for --hum and --band.", "HZ")] = None,
    block: Annotated[
        int, option("Samples in each call, a power of two up to 256; 0 times step().", "N")
    ] = 64,
    own: options.Own = None,
    make: options.Make = None,
    reference: options.Reference = None,
    as_json: options.AsJson = False,
) -> None:
    """Measure each filter's speed and memory on a device."""
    from ...analysis.front_end import FrontEnd
    from ...device.bench import Bench, check_block, standard_rows, standard_vectors
    from ...device.device import Block
    from ...device.targets import open_target
    from ...models.model import PathModel
    from ...models.settings import parse_settings
    from ...models.spec import FilterSpec, filter_name
    from ...recordings.recording import check_rate
    from ..planning import hum_spec

    check_block(block)
    check_rate(rate)
    chosen = parse_settings(settings or [])
    front = FrontEnd.of(band, decimate, rate)
    specs = list(front.specs)
    if hum is not None:
        if rate is None:
            raise InputError("--hum needs the sample rate; give --rate")
        specs.append(hum_spec(hum, rate / front.factor, **chosen))
    if notch or enhance:
        specs.append(FilterSpec("notch", 1, chosen | ({"enhance": True} if enhance else {})))
    rows: list[tuple[Block, int]] = [(spec, block) for spec in specs]
    wrapped = canceller or bool(delay)
    if names or taps or wrapped or (chosen and specs == list(front.specs)):
        named = list(map(filter_name, names or [DEFAULT_FILTER] * bool(chosen)))
        lengths = taps or ([] if named else [PathModel.usual_taps])
        for spec, length in standard_rows(named, lengths, block):
            given = {**spec.settings, **chosen}
            inside = canceller or (bool(delay) and not spec.has_delay_line)
            rows.append((FilterSpec(spec.name, spec.taps, given, inside, delay), length))
    inputs = None
    if mine := options.own_block(own, make, reference):
        if rows or not block:
            raise InputError("--own takes no --filter or --taps, and a --block of at least 1")
        rows, inputs = [(mine, block)], standard_vectors()[-mine.reference_inputs :]
    rows = rows or [*standard_rows([], [], block)]
    with open_target(target, build) as device, progress_bar("Timing", len(rows)) as advance:
        if not mine:
            device.need_firmware()
        report = Bench(device, inputs).report(rows, advance)
    options.finish(report, as_json, printing.bench_summary(report))
