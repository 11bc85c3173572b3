import json
import re
import shlex
import subprocess
import sys
import zipfile
from xml.etree import ElementTree

import numpy as np
import pytest
import soundfile

from adaptfir_host import InputError, RecordedRun
from adaptfir_host.models.signals import heartbeat, identification
from adaptfir_host.vectors import sha256
from support import NO_PICO, ROOT, cli, cli_json, level, save_table

pytestmark = pytest.mark.usefixtures("unix_platform")


@pytest.fixture
def table(tmp_path):
    return save_table(tmp_path / "in.csv", *identification(1, 3000, 8))


def test_demo(tmp_path):
    printed = cli("demo", cwd=tmp_path, afresh=True)
    assert all(float(gain) > 20 for gain in re.findall(r"([\d.]+) dB less noise; passed", printed))
    assert printed.count("passed") == 2
    assert (tmp_path / "adaptfir-demo.png").read_bytes()[1:4] == b"PNG"


@pytest.mark.parametrize("lag", [0, 300, -40])
@pytest.mark.parametrize("bare", [[], ["--bare"]])
def test_the_output_is_aligned_and_in_the_inputs_units(tmp_path, lag, bare):
    x, echo = identification(1, 6000, 8, noise_db=-60)
    wanted = 500 * np.sin(np.arange(6000) / 3)
    save_table(tmp_path / "in.csv", x * 1e-6 + 3, (np.roll(echo, lag) + wanted) * 1e-3 + 50)
    result = cli_json(
        "run", "in.csv", "--taps", 16, "--delay", "auto", "--out", "out.csv", *bare, cwd=tmp_path
    )
    header, *cells = (tmp_path / "out.csv").read_text().split()
    assert (header, len(cells), result["samples"]) == ("e", 6000, 6000)
    left = np.array(cells, float) - 50 - wanted * 1e-3
    assert level(left[3000:5900]) < level(wanted * 1e-3) - 8
    assert ("leads" if lag < 0 else "lags") in result["notes"][0]


def test_hum_keeps_the_offset_of_a_wav(tmp_path):
    wanted = 0.3 * heartbeat(20000, 2000) + 0.2
    soundfile.write(
        tmp_path / "in.wav", wanted + 0.1 * np.sin(np.arange(20000) * 2 * np.pi * 59.5 / 2000), 2000
    )
    assert cli_json("run", "in.wav", "--hum", 60, "--out", "out.wav", cwd=tmp_path)["hum_db"] > 30
    assert "no steady hum" in cli("run", "in.wav", "--hum", 50, cwd=tmp_path)
    cleaned, rate = soundfile.read(tmp_path / "out.wav")
    assert rate == 2000
    assert np.abs(cleaned - wanted)[10000:].max() < 0.005


def test_run_says_when_the_weights_stop_at_their_limit(tmp_path):
    x, _ = identification(1, 8000, 1)
    x = x / 20 + 9000 * np.sin(np.arange(8000) * np.pi / 2)  # most of its range is nothing to d
    d = np.append([0, 0], x[2:] + x[:-2])
    assert "--set shift=" in cli("run", save_table(tmp_path / "loud.csv", x, d), "--filter", "amfa")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("absent.csv", "cannot read absent.csv"),
        (". ", "is not a file"),
        ("in.csv --x nope", "no such column"),
        ("in.csv --filter rls", "choose from"),
        ("in.csv --taps 0", "taps must be from 1 to 64"),
        ("in.csv --set bits=40", "bits must be an integer from 1 to 12"),
        ("in.csv --set step=0.1", "amfa has no setting 'step'"),
        ("in.csv --set 'bits=__import__(1)'", "must be a number"),
        ("in.csv --filter nlms --set step=nan", "must be a number"),
        ("in.csv --delay soon", "--delay takes"),
        ("in.csv --delay 5000", "shorter than the recording"),
        ("in.csv --hum 50 --d d", "give --rate"),
        ("in.csv --out ./in.csv", "never overwritten"),
        ("in.csv --report in.csv", "never overwritten"),
        ("in.csv --record other.wav", "keeps a run"),
        ("in.csv --filter NLMS --set step=5", "step must be from 0 to 2, not 5"),
        ("in.csv out.wav", "--out names an output"),
        ("in.csv --out no/out.csv", "no folder"),
        ("in.csv --out out.wav", "give --rate"),
        ("in.csv --notch --hum 50", "do not go together"),
        ("in.csv --notch --taps 8", "has its own filter"),
        ("in.csv --d d --hum 50 --rate 25", "cannot be told from an offset"),
        ("in.csv --d d --hum nan --rate 250", "from 10 to 1000"),
        ("in.csv --x x,x --d d", "the same column"),
        ("in.csv --build fast", "no build is called"),
    ],
)
def test_bad_input_is_status_2_and_one_line(table, arguments, words):
    before = table.read_bytes()
    message = cli("run", *shlex.split(arguments), status=2, cwd=table.parent)
    assert words in message
    assert message.count("\n") == 1
    assert table.read_bytes() == before


def test_the_report_stands_alone_and_keeps_names_as_text(tmp_path):
    name = tmp_path / "<img src=x onerror=a()>$^$.wav"
    soundfile.write(name, np.column_stack(identification(1, 4000, 8)), 8000)
    cli("run", name, "--filter", "sign-sign", "--report", tmp_path / "page.html", **NO_PICO)
    page = (tmp_path / "page.html").read_text()
    assert "&lt;img src=x" in page
    assert (page.count("<img "), page.count("<audio ")) == (5, 2)
    assert all(url.startswith("data:") for url in re.findall(r'(?:src|href)="(.*?)"', page))


def test_the_report_gives_the_weights_factor_for_the_recordings_units(device, tmp_path):
    x = identification(1, 3000, 1)[0] / 1000
    options = "--filter nlms --taps 1 --set shift=1 --bare --report page.html --record a.run"
    cli(
        "run",
        save_table(tmp_path / "in.csv", x, 7 * x + 50),
        *options.split(),
        cwd=tmp_path,
        **NO_PICO,
    )
    factor = re.search(r"the weights by (\S+)\.<", (tmp_path / "page.html").read_text())[1]
    RecordedRun.load(tmp_path / "a.run").replay(device)
    assert device.weights[0] * float(factor) == pytest.approx(7, rel=0.002)
    device.set("weights", np.array([4096]))
    assert device.weights[0] == 0.5


def test_record_and_replay(table, tmp_path):
    result = cli_json(
        "run", table, "--set", "levels=-0.5,0,0.25,0.5", "--record", tmp_path / "a.run"
    )
    run = RecordedRun.load(tmp_path / "a.run")
    assert (sha256(run.e), run.identity) == (result["sha256"], result["device"])
    assert "PASSED" in cli("replay", tmp_path / "a.run", "--build", "plain", afresh=True)
    RecordedRun(run.spec, run.x, run.d, run.e ^ (np.arange(3000) >= 1234), run.identity).save(
        tmp_path / "b.run"
    )
    assert "sample 1234 (from 0) is the first" in cli("replay", tmp_path / "b.run", status=1)
    (tmp_path / "c.run").write_bytes((tmp_path / "a.run").read_bytes()[:-40])
    assert "damaged" in cli("replay", tmp_path / "c.run", status=2)
    with zipfile.ZipFile(tmp_path / "d.run", "w") as archive:
        archive.writestr("run.json", json.dumps({"format": "adaptfir run", "version": 3}))
    with pytest.raises(InputError, match="later adaptfir"):
        RecordedRun.load(tmp_path / "d.run")


def test_check_writes_junit(usual_check):
    suite = ElementTree.parse(usual_check["junit"]).find("testsuite")
    assert suite.get("failures") == "0"
    assert len(suite.findall("testcase")) == len(usual_check["results"])


def test_bench_counts_cycles_where_there_is_a_clock(pico_image, qemu_image):
    options = ["--filter", "sign-sign", "--taps", 32]
    (row,) = cli_json("bench", "--target", "pico-sim", *options)["results"]
    assert row["worst_cycles"] >= row["cycles"] > 32
    assert row["kernel_bytes"] < row["heap_bytes"] < 9000
    assert (
        cli_json("bench", "--target", "pico-sim", "--filter", "amfa", "--taps", 32)["results"][0][
            "heap_bytes"
        ]
        < 20000
    )
    assert cli_json("bench", *options, afresh=True)["results"][0]["cycles"] is None
    for request, code in {
        "--filter nlms --taps 9 --set leak=12 --delay 5": "Canceller(NLMS(9, leak=12), delay=5)",
        "--hum 60 --rate 2000 --decimate 4 --set harmonics=2": "HumCanceller(60, 500, harmonics=2)",
        "--enhance --set frame=64": "Notch(frame=64, enhance=True)",
        "--band 0.5,4 --rate 125": "BandPass(500, 4000, 125)",
    }.items():
        assert cli_json("bench", *request.split())["results"][-1]["code"] == code
    assert "no clock" in cli("bench", "--target", "qemu", status=2)


def test_tune_gives_no_credit_for_eating_the_wanted_signal(tmp_path):
    phase = np.arange(8000)
    x, wanted = 8000 * np.sin(phase * 0.3), 4000 * np.sin(phase * 0.32)
    save_table(tmp_path / "in.csv", x, wanted + 4000 * np.sin(phase * 0.3 + 1))
    assert (
        cli_json("run", tmp_path / "in.csv", "--filter", "nlms", "--bare")["device_db"] > 20
    )  # only 3 is hum
    assert (
        max(row["score_db"] for row in cli_json("tune", tmp_path / "in.csv", **NO_PICO)["ranking"])
        < 4
    )


def test_help_loads_nothing_heavy():
    script = (
        "import sys, adaptfir_host.app.cli, adaptfir_host.app.pytest_plugin;"
        " print({'numpy', 'rich', 'serial'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


def test_a_wheel_carries_everything(tmp_path):
    pip = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--no-build-isolation"]
    subprocess.run([*pip, "--target", tmp_path / "site", ROOT], check=True)
    where = "from adaptfir_host.compiler.source import FIRMWARE; print(FIRMWARE)"
    found = subprocess.check_output([sys.executable, "-c", where], cwd=tmp_path / "site", text=True)
    assert found.startswith(str(tmp_path))
    table = save_table(tmp_path / "in.csv", *identification(1, 600, 4))
    installed = {"cwd": tmp_path / "site", "afresh": True}
    cli("tune", table, **installed, **NO_PICO)
    assert "PASSED" in cli("run", table, "--report", tmp_path / "r.html", **installed)


@pytest.mark.parametrize(
    "guide", sorted((ROOT / "docs" / "guides").glob("[!o]*.md")), ids=lambda path: path.stem
)
def test_the_guides_commands(guide, tmp_path):
    """own.md has a test of its own."""
    x, d = identification(1, 6000, 24)
    mains = 2000 + 400 * heartbeat(6000, 1000) + 100 * np.sin(np.arange(6000) * np.pi / 10)
    np.savetxt(tmp_path / "ecg.csv", mains, "%d", header="ecg", comments="")
    np.savetxt(
        tmp_path / "plant.csv",
        np.column_stack([x, d]),
        "%d",
        ",",
        header="input,output",
        comments="",
    )
    axes = np.column_stack([x, np.roll(x, 2000), np.roll(x, 4000), d])
    np.savetxt(tmp_path / "wrist.csv", axes, "%d", ",", header="ax,ay,az,ppg", comments="")
    soundfile.write(tmp_path / "microphones.wav", np.column_stack([x, d]), 16000)
    soundfile.write(tmp_path / "speaker.wav", x, 16000)
    soundfile.write(tmp_path / "microphone.wav", np.roll(d, 200), 16000)
    commands = re.findall(r"^adaptfir (.*)", guide.read_text(), re.M)
    assert commands
    for command in commands:
        assert " dB" in cli(*shlex.split(command), cwd=tmp_path, **NO_PICO)


def test_advice_names_a_longer_filter_and_a_shift(tmp_path):
    x, d = identification(1, 8000, 200)
    assert "longer filter" in cli("run", save_table(tmp_path / "long.csv", x, d), "--taps", 16)
    loud = x + 16000 * np.sin(np.arange(8000) * np.pi / 2)  # the path drops this tone
    d = np.convolve(loud, [1, 0, 1])[:8000] * (np.arange(8000) > 2)
    assert "--set shift=1" in cli(
        "run", save_table(tmp_path / "loud.csv", loud, d), "--filter", "amfa"
    )
