"""Records the bits that `check` and `flash` expect, from the unix port.

Run it after adding a case, or after changing an output on purpose. It records nothing unless
every case passes against its float reference.
"""

import json
import sys

from adaptfir_host import open_target
from adaptfir_host.judge.selfcheck import KNOWN_BITS_FILE, longer_bits, run_case, self_test_bits
from adaptfir_host.models.model import all_models


def main() -> None:
    with open_target("unix") as device:
        results = [run_case(case, device) for model in all_models() for case in model.cases()]
        digests = {result.name: result.sha256 for result in results} | dict(self_test_bits(device))
        digests |= dict(longer_bits(model, device) for model in all_models())
        results += [run_case(c, device) for model in all_models() for c in model.longer_cases()]
    if faults := [f"{result.name}: {fault}" for result in results for fault in result.faults]:
        sys.exit("\n".join(faults))
    earlier = json.loads(KNOWN_BITS_FILE.read_text())
    known = {name: digest[:16] for name, digest in digests.items()}
    for name in known:
        if earlier.get(name) != known[name]:
            print("changed:" if name in earlier else "new:", name)
    KNOWN_BITS_FILE.write_text(json.dumps(known, indent=1) + "\n")


if __name__ == "__main__":
    main()
