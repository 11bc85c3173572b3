"""The module that `--code` writes gives `run`'s bits from raw blocks, and allocates nothing."""

import ast
import json
import re

import numpy as np
import pytest
import soundfile

import loads
from adaptfir_host.models.signals import heartbeat, identification
from adaptfir_host.recordings import read_recording
from adaptfir_host.vectors import cancelled_db, sha256
from support import NO_PICO, cli, cli_json, save_table

pytestmark = pytest.mark.usefixtures("unix_platform")

COUNT = 3000
X, D = np.array(identification(2, COUNT, 6, noise_db=-25, pole=0.5), int)
OTHER = identification(3, COUNT, 3)[0].astype(int)
HUM = 2000 + 400 * heartbeat(COUNT, 500) + 90 * np.sin(np.arange(COUNT) * np.pi / 5)

FEED = """
import micropython, clean
from array import array
def cut(columns, start, end):
    blocks = [array(code, values[start:end]) for code, values in columns]
    return blocks if len(blocks) > 1 else blocks[0] if blocks else None
outputs, at, count = [[] for _ in ds], 0, 0
for length in [64, 1, 7, 0, 100, 1000, 333] * 9:
    x, d = cut(xs, at, at + length), cut(ds, at, at + length)
    e = cut([("h", [0] * len(values)) for _, values in ds], at, at + length)
    micropython.heap_lock()
    count = clean.process(x, d, e)
    micropython.heap_unlock()
    for kept, block in zip(outputs, e if len(ds) > 1 else [e]):
        kept.extend(block[:count])
    at += length
print(outputs)
"""


def prose(text):
    return " ".join(text.replace("#", " ").split())


def raw_columns(text, columns):
    """As the module's comments say, and nothing else."""
    found = {"x": [], "d": []}
    pattern = r"([xd])(?:\[\d\])? is column '(\w+)': (.*?), in an array\('(.)'\)"
    for role, name, rule, code in re.findall(pattern, prose(text)):
        values = columns[name].tolist()
        if rule.startswith("round("):
            values = [eval(rule, {"value": value}) for value in values]
        found[role].append((code, list(map(int, values))))
    return f"xs, ds = {found['x']}, {found['d']}"


def check_module(micropython, folder, summary, columns, build=None):
    text = (folder / "clean.py").read_text()
    assert text == summary["code"]
    numbers = [node.value for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Constant)]
    assert not any(isinstance(number, float) for number in numbers)
    late = int(next(iter(re.findall(r"It is (\d+) outputs late", prose(text))), 0))
    outputs = json.loads(micropython(raw_columns(text, columns) + FEED, build))
    for e, signal in zip(outputs, summary.get("signals", [summary]), strict=True):
        assert late or sha256(np.array(e)) == signal["sha256"]
    return np.array(outputs[0][late:])


def run(folder, columns, *options, command="run"):
    values = np.column_stack(list(columns.values()))
    np.savetxt(folder / "in.csv", values, "%.17g", ",", header=",".join(columns), comments="")
    return cli_json(command, "in.csv", *options, "--code", "clean.py", cwd=folder, **NO_PICO)


TABLES = {
    "counts": ({"x": X // 4 + 2048, "d": D // 2 + 40000}, "--filter sign-sign"),
    "signed": ({"x": X, "d": np.roll(D, 40)}, ""),
    "wide": ({"x": X * 40000.0, "d": D * 300.0 + 8e6}, "--taps 8"),
    "huge": ({"x": X * 1e9, "d": D + 1e12}, "--filter lms"),
    "decimals": ({"x": X / 1000, "d": D / 100 + 1e8}, "--filter nlms"),
    "floats": ({"x": X * np.pi * 1e-9, "d": D / np.e}, "--filter nlms --bare --delay 2"),
    "outlier": ({"x": np.where(np.arange(COUNT) == 9, -1e9, X), "d": D}, "--taps 4"),
    "hum": ({"d": HUM.round()}, "--hum 50 --rate 500 --band 0.5,0"),
    "notch": ({"d": HUM.round()}, "--enhance --set frame=32"),
    "front end alone": ({"d": HUM}, "--band 1,30 --rate 500 --decimate 7"),
    "several": (
        {"x1": X, "x2": OTHER, "d": D + OTHER // 3, "q": D - OTHER // 2},
        "--x x1,x2 --d d,q --taps 6 --decimate 3",
    ),
}


@pytest.mark.parametrize("kind", TABLES)
def test_it_gives_runs_bits(micropython, tmp_path, kind):
    columns, options = TABLES[kind]
    check_module(micropython, tmp_path, run(tmp_path, columns, *options.split()), columns)


@pytest.mark.parametrize("build", ["source", "plain"])
def test_in_the_other_builds(micropython, tmp_path, build):
    columns = {"x1": X * 99.0, "x2": OTHER + 40000.0, "d": D + OTHER // 3}
    summary = run(tmp_path, columns, "--taps", 2, "--bare", "--delay", 1, "--decimate", 2)
    check_module(micropython, tmp_path, summary, columns, build)


@pytest.mark.parametrize("build", ["native", "viper"])
def test_on_a_32_bit_board(qemu_image, tmp_path, build):
    columns = {"x1": X * 99.0, "x2": OTHER + 40000.0, "d": D + OTHER // 3}
    columns = {name: values[:600] for name, values in columns.items()}
    summary = run(tmp_path, columns, "--taps", 2, "--bare", "--delay", 1, "--decimate", 2)

    def on_qemu(script, _):
        (tmp_path / "main.py").write_text(script)
        return cli("exec", tmp_path / "main.py", "--target", "qemu", "--build", build)

    check_module(on_qemu, tmp_path, summary, columns)


@pytest.mark.parametrize("options", [[], ["--bare"]])
def test_where_d_leads_the_output_is_as_late_as_it_says(micropython, tmp_path, options):
    columns = {"x1": X, "x2": OTHER, "d": np.roll(D, -30) + np.roll(OTHER, -9) // 3}
    summary = run(
        tmp_path, columns, "--filter", "nlms", "--delay", "auto", *options, "--out", "e.csv"
    )
    e = check_module(micropython, tmp_path, summary, columns)
    assert summary["device_db"] > 6
    assert np.corrcoef(e, np.loadtxt(tmp_path / "e.csv", skiprows=1)[: len(e)])[0, 1] > 0.999


@pytest.mark.parametrize(("subtype", "bits"), [("PCM_16", 16), ("PCM_24", 24), ("PCM_32", 32)])
def test_sound_goes_in_as_it_was_stored(micropython, tmp_path, subtype, bits):
    stored = np.column_stack([X, D]).astype(np.int32) * 65535 >> (32 - bits)
    soundfile.write(tmp_path / "in.wav", stored << (32 - bits), 8000, subtype)
    summary = cli_json("run", "in.wav", "--code", "clean.py", cwd=tmp_path, **NO_PICO)
    names = re.findall(r"is column '(\w+)'", summary["code"])
    check_module(micropython, tmp_path, summary, dict(zip(names, stored.T, strict=True)))
    if bits == 16:  # or as the ADC counts that `capture` made it from
        counts = f"xs, ds = {[[('H', (v + 32768).tolist())] for v in stored.T]}"
        assert sha256(np.array(json.loads(micropython(counts + FEED))[0])) == summary["sha256"]


def test_tunes_module_gives_its_figure_within_the_budget(micropython, tmp_path):
    columns = {"x1": X // 4 + 2048, "x2": OTHER, "d": np.roll(D, 100) // 2 + OTHER // 40 + 20000}
    budget = "--rate", 16000, "--max-load", 40, "--max-ram", 50
    result = run(tmp_path, columns, *budget, command="tune")
    assert all(row["load"] <= 0.4 and row["ram_bytes"] <= 50000 for row in result["ranking"])
    assert result["device_db"] > 18
    assert "could not be timed" in result["notes"][-1]
    check_module(micropython, tmp_path, result, columns)
    assert "no filter fits" in cli("tune", tmp_path / "in.csv", "--max-ram", 1, status=2)


def test_tunes_module_cancels_what_it_says(micropython, tmp_path):
    x, d = identification(2, 8000, 24, noise_db=-25, pole=0.5)
    columns = {"x": x // 4 + 2048, "d": np.roll(d, 100) // 2 + 20000}
    result = run(
        tmp_path, columns, "--rate", 16000, "--max-load", 30, "--max-ram", 30, command="tune"
    )
    assert all(row["load"] <= 0.3 and row["ram_bytes"] <= 30000 for row in result["ranking"])
    assert result["device_db"] > 20
    e = check_module(micropython, tmp_path, result, columns)
    unit = float(re.search(r"1 in it is (\S+)", prose(result["code"]))[1])
    assert cancelled_db(columns["d"] / unit, e) == pytest.approx(result["device_db"], abs=0.02)


@pytest.mark.parametrize("delay", [30, -30])
def test_a_bare_filters_module_keeps_its_delay(micropython, tmp_path, delay):
    x, d = identification(1, 2000, 4)
    columns = {"x": x, "d": np.roll(d, delay)}
    summary = run(tmp_path, columns, "--filter", "nlms", "--taps", 4, "--bare", "--delay", delay)
    e = check_module(micropython, tmp_path, summary, columns)
    assert cancelled_db(read_recording(tmp_path / "in.csv").ds[0].samples[:1900], e[:1900]) > 25


def test_wrong_blocks_are_refused(micropython, tmp_path):
    run(tmp_path, {"x": X, "d": D}, "--taps", 2)
    script = """
import clean
from array import array
good = array("h", range(8))
for bad in (array("h", range(7)), array("f", range(8)), bytes(8), [0] * 8, None):
    for blocks in ((bad, good, good), (good, bad, good), (good, good, bad)):
        try:
            clean.process(*blocks)
            print(blocks)
        except (TypeError, ValueError):
            pass
"""
    assert micropython(script) == ""


def test_a_columns_name_stays_text(micropython, tmp_path):
    header = 'x,"d\u2028\x0c\\\'); print(666) # \u00e9"'
    path = save_table(tmp_path / "in.csv", X, D)
    path.write_text(path.read_text().replace("x,d", header), encoding="utf-8")
    cli("run", path, "--taps", 2, "--code", tmp_path / "clean.py", **NO_PICO)
    assert micropython("import clean") == ""


@pytest.mark.parametrize("options", ["--filter amfa --taps 8", "--hum 50 --decimate 2"])
def test_the_stated_load_is_the_modules_on_pico_sim(pico_image, tmp_path, options):
    """The emulator counts cycles. tools/loads.py does this for every family."""
    stated, measured = loads.stated_and_measured(options, tmp_path)
    assert stated == pytest.approx(measured, rel=0.05)
