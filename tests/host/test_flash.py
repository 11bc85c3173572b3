import re
import subprocess
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from test_link import wait_until

from adaptfir_host import DeviceError, FilterSpec, InputError, LinkError, open_target
from adaptfir_host.compiler.package import build_package
from adaptfir_host.device.targets import board, pico
from adaptfir_host.models.signals import identification
from relay import Relay
from support import COMMAND, ROOT, cli, mpremote, save_table

README_EXAMPLE = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.S)
BUSY_MAIN = b"""import machine, time
machine.Timer(period=50, callback=lambda _: print("tick"))
try:
    while True:
        print("busy")
        time.sleep_ms(20)
except KeyboardInterrupt:
    while True:
        pass
"""


def test_flash_on_an_emulated_pico_with_a_busy_main(pico_image, tmp_path, monkeypatch):
    monkeypatch.setenv("ADAPTFIR_TIMEOUT", "30")  # as for pico-sim: this board is as slow
    own = {"main.py": BUSY_MAIN, "boot.py": b"print('booted')\n", "lib/mine.py": b"x = 1\n"}
    (tmp_path / "example.py").write_text(README_EXAMPLE[1])
    with ExitStack() as stack:
        port = pico.boot(stack, own, pty=True)
        printed = cli("flash", "--target", port)
        assert "native build" in printed
        assert "Self-test passed" in printed
        assert mpremote(port, "run", tmp_path / "example.py").strip() == "50 became 0"
        unchanged = f"{{n:open(n,'rb').read() for n in {list(own)}}}=={own}"
        listing = f"import os;print({unchanged},sorted(os.listdir()+os.listdir('lib')))"
        assert "True ['adaptfir', 'boot.py', 'lib', 'main.py', 'mine.py']" in mpremote(
            port, "exec", listing
        )
        kernels = (
            "import sys,adaptfir;adaptfir.SignSign(1);print('adaptfir._sign_sign' in sys.modules)"
        )
        assert "True" in mpremote(port, "exec", kernels)  # only the native build has this module

        script = (
            f"from adaptfir_host import *\nwith open_target({port!r}) as d:\n"
            " d.create(FilterSpec('lms'));print(flush=True);d.process([1]*10**6,[1]*10**6)"
        )
        with subprocess.Popen([COMMAND[0], "-c", script], stdout=subprocess.PIPE) as host:
            assert host.stdout.readline()
            with pytest.raises(subprocess.TimeoutExpired):
                host.wait(1)
            host.kill()
        assert "42" in mpremote(port, "exec", "print(6*7)")


def test_mip_install(relay, unix_platform, tmp_path):
    if not unix_platform.has_viper:
        pytest.skip("the source as it stands needs viper")
    library = tmp_path / "board" / "lib"
    (library / "adaptfir").rename(tmp_path / "flashed")
    mpremote(relay.port, "resume", "mip", "install", ROOT / "firmware" / "package.json")
    assert "source build" in cli("check", "--target", relay.port)
    cli("flash", "--target", relay.port)
    assert not list(library.rglob("*.py"))  # they would shadow the faster build


def test_stale_firmware_is_noticed_and_mended(relay, tmp_path):
    package = tmp_path / "board" / "lib" / "adaptfir"
    (package / "saved.state").write_text("mine")
    with next(package.glob("nlms.*")).open("ab") as file:
        file.write(b"\n")
    recording = save_table(tmp_path / "a.csv", *identification(1, 100, 4))
    for command in (["check"], ["run", recording]):
        assert "stale or damaged; run `adaptfir flash" in cli(
            *command, "--target", relay.port, status=3
        )
    cli("flash", "--target", relay.port)
    cli("run", recording, "--target", relay.port)
    assert (package / "saved.state").read_text() == "mine"


def test_an_interrupted_flash_is_mended_on_a_bad_line(unix_platform, tmp_path):
    with Relay(tmp_path) as relay:
        relay.baud = 115200
        with subprocess.Popen(
            [*COMMAND, "flash", "--target", relay.port, "--build", "plain"]
        ) as first:
            wait_until(lambda: relay.bytes_to_device > 25_000)
            first.kill()
        assert not list(tmp_path.glob("lib/adaptfir/__init__.*py"))  # or half of it would run
        relay.baud, relay.damage = 0, 2e-4
        assert "Self-test passed" in cli("flash", "--target", relay.port, "--build", "plain")
    folder = tmp_path / "lib" / "adaptfir"
    found = {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*.*")}
    assert found == build_package("plain", unix_platform)


def test_a_filter_too_large_for_the_board(pico_image):
    with open_target("pico-sim") as device:
        device.timing()  # loads the agent
        with device.prompt() as repl:
            repl.evaluate(
                "0",
                "import gc;gc.collect();ballast=[bytearray(8000) for _ in"
                " range(gc.mem_free()//8000-6)]",
            )
        with pytest.raises(InputError, match=r"needs 65536 bytes in one piece; \d+ are free"):
            device.create(FilterSpec("nlms", 8, canceller=True, delay=32768))
        assert device.run(FilterSpec("nlms", 8), [0], [5]).tolist() == [5]


def test_with_no_way_to_a_pico_image_it_says_how_to_get_one(monkeypatch, tmp_path):
    def offline(*_):
        raise OSError("no network")

    monkeypatch.setenv("ADAPTFIR_CACHE", str(tmp_path))
    monkeypatch.delenv("ADAPTFIR_PICO_IMAGE", raising=False)
    monkeypatch.setattr("rp2040py.utils.firmware_retrieve.retrieve", offline)
    with pytest.raises(DeviceError, match="tools/build_images"):
        pico.image()


def test_finding_the_board(monkeypatch):
    ports = [SimpleNamespace(device="/dev/ttyS0", vid=None, description="built in")]
    monkeypatch.setattr(board.list_ports, "comports", lambda: ports)
    with pytest.raises(LinkError, match="no board found"):
        board.find()
    ports.append(SimpleNamespace(device="/dev/ttyACM1", vid=1, description="Pico"))
    assert board.find() == "/dev/ttyACM1"
    ports.append(SimpleNamespace(device="/dev/ttyACM0", vid=2, description="ESP32"))
    with pytest.raises(InputError, match=r"(?s)ttyACM0  \(ESP32\).*ttyACM1  \(Pico\)"):
        board.find()
