from pathlib import Path
from typing import Annotated

from ...errors import DeviceError
from ...files import check_outputs
from ...progress import progress_bar
from .. import options, printing


def check(
    target: options.Target = None,
    build: options.Build = None,
    junit: Annotated[Path | None, options.option("Write JUnit XML.", "FILE")] = None,
    as_json: options.AsJson = False,
) -> None:
    """Prove every filter on a device."""
    import hashlib
    from dataclasses import asdict

    from ...device.targets import open_target
    from ...judge import selfcheck
    from ..junit import write_junit

    check_outputs([junit], [])
    results: list[selfcheck.Result] = []
    try:
        with (
            open_target(target, build) as device,
            progress_bar("Checking", len(selfcheck.all_checks(device.is_quick))) as advance,
        ):
            for result in selfcheck.check(device):
                results.append(result)
                advance(1)
    except DeviceError as error:
        if junit:
            write_junit(junit, results, {}, str(error))
        raise
    if junit:
        write_junit(junit, results, device.identity())
    summary = {
        "passed": not any(result.faults for result in results),
        "sha256": hashlib.sha256("".join(result.sha256 for result in results).encode()).hexdigest(),
        "device": device.identity(),
        "results": [asdict(result) for result in results],
    }
    options.finish(summary, as_json, printing.check_summary(summary))
