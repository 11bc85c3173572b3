"""Boards that differ from a plain Pico. Most are a unix port or QEMU, dressed up to differ."""

import os
import subprocess
import termios
import tomllib
from contextlib import ExitStack
from dataclasses import replace

import numpy as np
import pytest
import serial
from mpremote.transport_serial import SerialTransport
from packaging.requirements import Requirement
from test_link import wait_until

from adaptfir_host import (
    DeviceError,
    FilterSpec,
    InputError,
    LinkError,
    OwnBlock,
    open_target,
)
from adaptfir_host.compiler.native import machine_code
from adaptfir_host.compiler.package import build_package, split
from adaptfir_host.compiler.platforms import Platform
from adaptfir_host.compiler.program import optimised
from adaptfir_host.device import repl as repl_module
from adaptfir_host.device.script import run_script
from adaptfir_host.device.targets import pico, qemu, unix
from adaptfir_host.models.signals import identification
from relay import Relay
from support import COMMAND, ROOT, built, cli, cli_json, mpremote

SPEC = FilterSpec("nlms", 4)
X, D = identification(1, 300, 4)
COPY = "class Copy:\n def process(self, d, e):\n  e[:] = d\n"

# /flash and /sd as a pyboard has them: FAT, in RAM
FAT_VOLUMES = """import os, sys, vfs
class Disk:
    def __init__(self, blocks):
        self.data = bytearray(512 * blocks)
    def readblocks(self, n, buffer):
        buffer[:] = self.data[512 * n : 512 * n + len(buffer)]
    def writeblocks(self, n, buffer):
        self.data[512 * n : 512 * n + len(buffer)] = buffer
    def ioctl(self, operation, _):
        return {4: len(self.data) // 512, 5: 512}.get(operation, 0)
for name in ("/flash", "/sd"):
    disk = Disk(%d)
    vfs.VfsFat.mkfs(disk)
    vfs.mount(vfs.VfsFat(disk), name)
os.chdir("/flash")
sys.path[:] = ["", ".frozen", "/flash", "/flash/lib"]
"""


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setenv("ADAPTFIR_TIMEOUT", "2")


@pytest.fixture
def board(unix_platform, tmp_path):
    """Starts a board that has these files."""
    with ExitStack() as stack:

        def start(files, firmware=False):
            if firmware:
                package = build_package(unix_platform.choose(None), unix_platform)
                files = files | {f"lib/adaptfir/{name}": data for name, data in package.items()}
            for name, content in files.items():
                (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
                (tmp_path / name).write_bytes(
                    content.encode() if isinstance(content, str) else content
                )
            relay = stack.enter_context(Relay(tmp_path))
            wait_until(lambda: relay.bytes_to_host)
            return relay

        yield start


@pytest.mark.parametrize(
    ("image", "architecture"), [("mps2-an500.elf", "armv7emdp"), ("virt-rv32.elf", "rv32imc")]
)
def test_native_modules_load_on_more_processors(usual_check, image, architecture):
    """The Cortex-M7 also calls code in RAM through a second address, as an nRF52840 does."""
    result = cli_json("check", "--target", "qemu", ADAPTFIR_QEMU_IMAGE=str(built(image)))
    assert (result["device"]["architecture"], result["device"]["build"]) == (architecture, "native")
    assert result["sha256"] == usual_check["sha256"]


def test_a_cortex_m3_gets_no_code_for_an_m4(qemu_image):
    with open_target("qemu") as device:
        reported = device.platform.architecture
    kernels = optimised(split("native")[1]["_nlms"])
    assert machine_code(kernels, "nlms", reported) == machine_code(kernels, "nlms", "armv7m")


@pytest.mark.parametrize(("boot_s", "interrupted"), [(4, 0), (1e9, 1)])
def test_a_slow_boot_py_is_awaited_and_an_endless_one_interrupted(
    qemu_image, impatient, tmp_path, boot_s, interrupted
):
    with Relay(tmp_path, qemu.command(*qemu_image)) as relay:
        wait_until(lambda: relay.bytes_to_host)
        relay.boot_s = boot_s
        with open_target(relay.port) as device:
            assert device.platform.name == "qemu"
        assert relay.boots_interrupted == interrupted


def test_a_board_whose_timer_prints_is_flashed(board, device):
    relay = board({})
    relay.chatter = b"MicroPython <3 tick> Z\r\n"
    assert "Self-test passed" in cli("flash", "--target", relay.port, "--build", "plain")
    with open_target(relay.port) as chatty:
        assert np.array_equal(chatty.run(SPEC, X, D), device.run(SPEC, X, D))


def test_a_program_that_prints_and_resists_ctrl_c_is_named(board):
    relay = board({"boot.py": "while True:\n print('still here')\n"})
    relay.baud = 115200
    done = subprocess.run(
        [*COMMAND, "flash", "--target", relay.port],
        env=os.environ | {"ADAPTFIR_TIMEOUT": "2"},
        capture_output=True,
        text=True,
        timeout=40,
    )
    assert done.returncode == 3
    assert "keeps printing, as in 'still here', and does not stop at Ctrl-C" in done.stderr


def test_a_board_that_takes_no_input_ends_the_command(monkeypatch, impatient):
    monkeypatch.setattr(repl_module, "WRITE_TIMEOUT_S", 1)
    ours, theirs = os.openpty()
    with ExitStack() as stack:
        stack.callback(os.close, ours)
        stack.callback(os.close, theirs)
        termios.tcflow(theirs, termios.TCOOFF)
        with pytest.raises(LinkError, match="stopped taking input"):
            stack.enter_context(open_target(os.ttyname(theirs)))


def test_an_emulator_that_never_starts_is_ended(pico_image, monkeypatch, tmp_path):
    (tmp_path / "stuck.py").write_text("input()")
    monkeypatch.setattr(pico, "_EMULATOR", tmp_path / "stuck.py")
    monkeypatch.setattr(pico, "_START_LIMIT_S", 0.5)
    with ExitStack() as stack, pytest.raises(DeviceError, match="did not start"):
        pico.boot(stack, {})


def test_a_picos_watchdog_is_stopped_though_boot_py_starts_it(pico_image, monkeypatch, tmp_path):
    """Its timer prints too. Outwaiting the watchdog would be slow."""
    monkeypatch.setenv("ADAPTFIR_TIMEOUT", "30")
    boot = b"""import machine
dog = machine.WDT(timeout=8000)
running = lambda: machine.mem32[0x40058000] >> 30 & 1
was_running = running()
timer = machine.Timer(period=20, callback=lambda _: print("tick"))
"""
    files = {f"lib/adaptfir/{n}": data for n, data in build_package("native", pico.PICO).items()}
    script = tmp_path / "fails.py"
    script.write_text("import adaptfir\nprint(adaptfir.NLMS(2).step(0, 7))\n[][0]")
    printed = []
    with ExitStack() as stack:
        port = pico.boot(stack, files | {"boot.py": boot}, pty=True)
        device = stack.enter_context(open_target(port))
        with device.prompt() as repl:
            assert repl.evaluate("(was_running, running())") == (1, 0)
        with pytest.raises(DeviceError, match=r'fails\.py", line 3'):
            run_script(device, script, printed.append)
        assert "".join(printed).replace("tick\n", "") == "7\n"
        with device.prompt() as repl:  # a failed script is followed by a soft reset
            assert repl.evaluate("('scope' in globals(), running())") == (False, 0)


def test_a_reset_while_installing_points_to_the_watchdog(board):
    relay = board({})
    command = [*COMMAND, "flash", "--target", relay.port, "--build", "plain"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as flash:
        wait_until(lambda: relay.bytes_to_device > 25_000)
        relay.reset()
        complaint = flash.communicate(timeout=60)[1]
    assert "was reset while installing" in complaint
    assert "watchdog" in complaint
    assert "Traceback" not in complaint


def test_a_board_whose_poll_sees_no_input(board, device):
    deaf = "POLLIN = 1\nclass poll:\n register = poll = ipoll = lambda *_: ()\n"
    relay = board({"lib/select.py": deaf}, firmware=True)
    script = (
        f"from adaptfir_host import *\nimport os\nwith open_target({relay.port!r}) as d:\n"
        " d.create(FilterSpec('lms'));os._exit(0)"
    )
    subprocess.run([COMMAND[0], "-c", script], check=True)  # a host that dies
    transport = SerialTransport(relay.port, timeout=1)
    transport.enter_raw_repl(soft_reset=False, timeout_overall=3)  # mpremote gets its prompt
    transport.close()
    subprocess.run([COMMAND[0], "-c", script], check=True)
    with serial.Serial(relay.port) as port:
        port.write(b"\xa5" + bytes(5))  # in the middle of a frame
    with open_target(relay.port) as other:
        assert np.array_equal(other.run(SPEC, X, D), device.run(SPEC, X, D))


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"lib/hashlib.py": "raise ImportError"}, "lacks hashlib, so"),
        ({"lib/json.py": "", "lib/binascii.py": ""}, "lacks binascii, json, so"),
        ({"boot.py": "import sys;sys.modules['vfs']=sys"}, "lacks vfs, so"),
        (
            {
                "boot.py": "import sys\nclass S:implementation,platform,path,modules,stdin="
                "sys.implementation,sys.platform,sys.path,sys.modules,0\nsys.modules['sys']=S"
            },
            "lacks sys.stdin.buffer, so",
        ),
    ],
)
def test_what_a_board_lacks_is_named_before_anything_is_written(board, tmp_path, files, words):
    relay = board(files)
    before = sorted(tmp_path.rglob("*"))
    message = cli("flash", "--target", relay.port, status=3)
    assert words in message
    assert message.count("\n") == 1
    assert sorted(tmp_path.rglob("*")) == before


@pytest.mark.parametrize("heap", ["28k", 28304, 29584])  # some leave it unable to take any code
def test_too_little_ram_for_the_agent_is_named(unix_platform, impatient, tmp_path, heap):
    with Relay(tmp_path, [unix.interpreter(), "-X", f"heapsize={heap}"]) as relay:
        with open_target(relay.port) as device, pytest.raises(DeviceError, match="RAM") as caught:
            device.run(OwnBlock("copy.py", "Copy()", source=COPY), None, D)
        assert "Traceback" not in str(caught.value)


def test_flash_and_sd_libraries_on_fat(board):
    relay = board({"boot.py": FAT_VOLUMES % 600})
    flash = ["flash", "--target", relay.port, "--build", "plain"]

    def flashed():
        return subprocess.run([*COMMAND, *flash], capture_output=True, text=True, check=True).stderr

    assert "in /flash/lib/adaptfir" in flashed()
    # A card goes in, and a Mac leaves its mark on the drive.
    card = "import sys;sys.path[2:2]=['/sd','/sd/lib'];open('lib/adaptfir/._nlms.py','w').close()"
    mpremote(relay.port, "resume", "exec", card)
    with open_target(relay.port) as device:
        assert device.run(SPEC, [0], [5]).tolist() == [5]
    assert "in /flash/lib/adaptfir" in flashed()
    mpremote(relay.port, "resume", "exec", "import os;os.rename('lib','old')")
    assert "in /sd/lib/adaptfir" in flashed()


def test_a_file_system_that_is_too_small_is_left_empty(board):
    relay = board({"boot.py": FAT_VOLUMES % 100})
    assert "/flash on the device has" in cli("flash", "--target", relay.port, status=3)
    assert "[]" in mpremote(relay.port, "resume", "exec", "import os;print(os.listdir())")


def test_xtensa_1_25_0_is_not_given_source():
    esp32 = replace(Platform.of("esp32", "xtensawin"), version=(1, 25, 0))
    assert esp32.builds() == ["native", "viper", "plain"]
    assert "source" in replace(esp32, version=(1, 26, 0)).builds()
    with pytest.raises(InputError, match="miscompiles"):
        esp32.choose("source")


@pytest.mark.parametrize(("minor", "outcome"), [(25, "miscompiles viper"), (26, "imported")])
def test_the_source_refuses_to_run_on_xtensa_1_25_0(micropython, minor, outcome):
    script = f"""import sys
class Esp32:
    modules = sys.modules
    class implementation:
        version, _mpy = (1, {minor}, 0, ""), {Platform.of("esp32", "xtensawin").mpy}
sys.modules["sys"] = Esp32
try:
    import adaptfir
    print("imported")
except ImportError as error:
    print(error)
"""
    assert outcome in micropython(script, "source")


@pytest.mark.parametrize(
    ("system", "machine", "python", "wheels"),
    [
        ("linux", "x86_64", "3.11", "llvmlite numba mpy-cross py-rattler"),
        ("linux", "aarch64", "3.11", "llvmlite numba mpy-cross py-rattler"),
        ("linux", "armv7l", "3.11", "mpy-cross"),
        ("linux", "armv8l", "3.11", "mpy-cross"),  # what `linux32` makes of a 64-bit kernel
        ("darwin", "arm64", "3.11", "llvmlite numba mpy-cross py-rattler"),
        ("darwin", "x86_64", "3.11", "mpy-cross py-rattler"),
        ("win32", "AMD64", "3.11", "llvmlite numba mpy-cross"),
        ("win32", "ARM64", "3.13", ""),
        ("win32", "ARM64", "3.14", "llvmlite numba"),
    ],
)
def test_each_host_is_asked_for_the_wheels_that_it_has(system, machine, python, wheels):
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    host = {"sys_platform": system, "platform_machine": machine, "python_version": python}
    chosen = [r.name for r in map(Requirement, listed) if r.marker and r.marker.evaluate(host)]
    assert chosen == wheels.split()
