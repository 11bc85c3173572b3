"""`adaptfir check`, and the self-test of `flash`. The models say what to run."""

import functools
import hashlib
import json
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from .. import models
from ..device.agent import Raised
from ..device.device import Device
from ..errors import DeviceError, InputError, LinkError
from ..models import converters
from ..models.floats import agree
from ..models.model import Case, Model, State, all_models
from ..models.papers import Scenario
from ..models.settings import Keywords
from ..models.signals import tour
from ..models.spec import FilterSpec, expression
from ..vectors import Samples, decibels, first_difference, sha256
from .compare import compare
from .ensemble import run_ensemble
from .streaming import SLOW_LINK_BLOCK
from .verdict import guarded

KNOWN_BITS_FILE = Path(models.__file__).with_name("known_bits.json")
_STORED = Path(models.__file__).with_name("stored")
_ENSEMBLE_DB = 2.0
_SLOW_LINK_SHARE = 24  # of the settings at their limits, one in this many is tried


@dataclass
class Result:
    name: str
    faults: list[str]
    sha256: str = ""
    seconds: float = 0.0


@functools.cache
def _known_bits() -> dict[str, str]:
    known: dict[str, str] = json.loads(KNOWN_BITS_FILE.read_text())
    return known


def _known_bits_faults(name: str, digest: str) -> list[str]:
    """They are on record, since a build of faulty source would agree with itself."""
    if name not in _known_bits():
        return ["known bits: there are none for this case; run tools/record_bits.py"]
    return [] if _known_bits()[name] == digest[:16] else ["known bits: it gives others"]


def self_test_bits(device: Device) -> Iterator[tuple[str, str]]:
    """Each family's example, through `step`, short blocks and a long one."""
    x, d = tour(9)()
    for model in all_models():
        spec = model.example()
        device.create(spec)
        feeds = {device.process: slice(70, 110), device.step: slice(110, 130)}
        outputs = [feed(x[part], d[part]) for feed, part in feeds.items()]
        outputs.append(device.process_at_once(x[-150:], d[-150:], in_place=True))
        content = _as_bytes(np.concatenate(outputs), device.state())  # e may not show a fault yet
        yield f"self-test of {spec.code()}", hashlib.sha256(content).hexdigest()


def self_test(device: Device) -> list[str]:
    """A few seconds' proof that each installed kernel gives the known bits."""
    results = self_test_bits(device)
    return [
        f"{name}: {fault}" for name, digest in results for fault in _known_bits_faults(name, digest)
    ]


def _method_faults(
    device: Device,
    spec: FilterSpec,
    x: Samples,
    d: Samples,
    has_weights: bool,
    outputs: list[Samples],
) -> Iterator[str]:
    """Saving, loading, freezing and setting weights, from the state that the device is in."""
    saved = device.saved()
    outputs.append(device.process(x, d))
    device.create(spec)
    device.load(saved)
    if difference := first_difference(outputs[-1], device.process(x, d)):
        yield f"after saving and loading, {difference}"
    yield from agree("frozen", device.get("frozen"), False)
    device.set("frozen", True)
    learned = has_weights and device.get("weights")
    outputs += [device.step(x[:3], d[:3]), device.process(x, d)]
    yield from agree("frozen", device.get("frozen"), True)
    yield from agree("while frozen, weight", has_weights and device.get("weights"), learned)
    device.set("frozen", False)
    if weights := spec.model.weights_to_set():
        device.set("weights", weights[0])
        yield from agree("after it was set, weight", device.get("weights"), weights[1])
    outputs += [device.process_at_once(x[:0], d[:0]), device.process(x, d)]
    outputs.append(device.step([32767, -32768], [-32768, 32767]))


def _saved(case: Case) -> bytes | None:
    return (_STORED / case.stored).read_bytes() if case.stored else None


def _as_bytes(e: Samples, state: State) -> bytes:
    fields = (name.encode() + state[name].astype("<i4").tobytes() for name in sorted(state))
    return e.astype("<i2").tobytes() + b"".join(fields)


def _finished(case: Case, device: Device, e: Samples, state: State, faults: list[str]) -> Result:
    """Tries the methods, and takes the digest of all that the device has given and holds."""
    digest = hashlib.sha256(_as_bytes(e, state))
    if case.methods:
        outputs: list[Samples] = []
        x, d = (vector[len(vector) // 2 :][:70] for vector in case.vectors())
        has_weights = "weights" in case.spec.model.readings(state)
        found = _method_faults(device, case.spec, x, d, has_weights, outputs)
        faults += [f"methods: {fault}" for fault in found]
        digest.update(np.concatenate(outputs).astype("<i2").tobytes())
    return Result(case.name, faults, digest.hexdigest())


def run_case(case: Case, device: Device) -> Result:
    """Judged by the float reference alone."""
    verdict = compare(device, case.spec, *case.vectors(), saved=_saved(case))
    faults = [f"{check}: {fault}" for check, found in verdict.faults.items() for fault in found[:3]]
    return _finished(case, device, verdict.e, verdict.state, faults)


def _run_for_bits(case: Case, device: Device) -> Result:
    """Once through, in long blocks, short ones and `step`, with no reference."""
    x, d = case.vectors()
    device.create(case.spec)
    faults = [f"settings: {f}" for f in guarded(case.spec.model.setting_faults(device.settings()))]
    if saved := _saved(case):
        device.load(saved)
    long = min(SLOW_LINK_BLOCK, len(d) - len(d) // 8)
    stepped = slice(long, long + 10)
    outputs = [
        device.process_at_once(x[:long], d[:long], True, expected_s=long / 10),
        device.step(x[stepped], d[stepped]),
        device.process(x[stepped.stop :], d[stepped.stop :]),
    ]
    return _finished(case, device, np.concatenate(outputs), device.state(), faults)


def _case(case: Case, device: Device) -> Result:
    """The known bits have passed the float reference, so a slow link need only show them."""
    if not device.is_quick:
        result = _run_for_bits(case, device)
        if not result.faults and not _known_bits_faults(case.name, result.sha256):
            return result
        result.faults += run_case(case, device).faults
    else:
        result = run_case(case, device)
    result.faults += _known_bits_faults(case.name, result.sha256)
    return result


def longer_bits(family: type[Model], device: Device) -> tuple[str, str]:
    """The digest takes in the state along the way, where a fault shows sooner than in e."""
    digest = hashlib.sha256()
    for case in family.longer_cases():
        device.create(case.spec)
        for x, d in zip(*(np.array_split(vector, 5) for vector in case.vectors()), strict=True):
            digest.update(_as_bytes(device.process_at_once(x, d, expected_s=10), device.state()))
    return f"{family.class_name} on longer signals", digest.hexdigest()


def _longer(family: type[Model], device: Device) -> Result:
    return Result("", _known_bits_faults(*longer_bits(family, device)))


def _scenario(scenario: Scenario, device: Device) -> Result:
    _, spec, source, unit, count = scenario
    ensemble = run_ensemble(device, spec, source, unit, 3, count, count)
    device_db, reference_db = (
        decibels(curves.error.reshape(2, -1).mean(axis=1))
        for curves in (ensemble.device, ensemble.reference)
    )
    faults = [
        f"learning curve: the {half} half's error is {apart:+.1f} dB from the reference's"
        for half, apart in zip(("first", "second"), device_db - reference_db, strict=True)
        if abs(apart) > _ENSEMBLE_DB
    ]
    return Result("", faults, sha256(ensemble.errors.astype(np.int16).ravel()))


def _edge_faults(family: type[Model], keywords: Keywords, device: Device) -> Iterator[str]:
    try:
        model = family.from_keywords(keywords)
    except InputError:
        model = None
    try:
        device.call("create", family.recipe_for(keywords))
    except Raised as error:
        if error.kind != "MemoryError" and (model or error.kind != "ValueError"):
            yield f"it raised {error.kind}: {error.message}"
        return
    yield from guarded(model.setting_faults(device.settings())) if model else ["it was not refused"]


def _edges(family: type[Model], device: Device) -> Result:
    device.create(family.example())
    faults = [
        f"settings: {expression(family.recipe_for(keywords))[:80]}: {fault}"
        for keywords in family.edges()[:: 1 if device.is_quick else _SLOW_LINK_SHARE]
        for fault in _edge_faults(family, keywords, device)
    ]
    return Result("", faults[:5])


def _converters(device: Device) -> Result:
    device.need_firmware()
    faults = []
    for recipe, expected in converters.calls():
        try:
            found = device.call("apply", recipe)
        except Raised as error:
            found = None if error.kind == "ValueError" else error.kind
        if found != expected:
            call = f"{recipe['call']} with {recipe['settings']}"
            faults.append(f"{call} gave {found or 'ValueError'}, not {expected or 'ValueError'}")
    return Result("", faults)


def all_checks(quick: bool = True) -> dict[str, Callable[[Device], Result]]:
    checks: dict[str, Callable[[Device], Result]] = {}
    for model in all_models():
        checks |= {case.name: partial(_case, case) for case in model.cases()}
        if quick:
            checks[f"{model.class_name} on longer signals"] = partial(_longer, model)
        checks[f"{model.class_name} at the limits of its settings"] = partial(_edges, model)
        checks |= {f"{s.name}, {s.spec.name}": partial(_scenario, s) for s in model.scenarios()}
    return checks | {"the converters": _converters}


def run_check(name: str, run: Callable[[Device], Result], device: Device) -> Result:
    """These requests are all sound, so a device that objects to one is wrong."""
    began = time.monotonic()
    try:
        result = run(device)
    except LinkError:
        raise
    except (DeviceError, ValueError) as error:
        result = Result(name, [" ".join(str(error).split())])
    result.name, result.seconds = name, time.monotonic() - began
    return result


def check(device: Device) -> Iterator[Result]:
    device.need_firmware()
    for name, run in all_checks(device.is_quick).items():
        yield run_check(name, run, device)
