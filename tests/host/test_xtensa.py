"""The ESP32's native build, on an emulated Xtensa that runs MicroPython and has a file system."""

import shutil
import struct
from dataclasses import replace
from pathlib import Path

import pytest
from test_compiler import with_body
from test_link import wait_until
from typer.testing import CliRunner

import compile_xtensa
from adaptfir_host import InputError, LinkError, OwnBlock, open_target
from adaptfir_host.app import flashing
from adaptfir_host.app.cli import app
from adaptfir_host.compiler import platforms, precompiled, xtensa
from adaptfir_host.compiler.boards import board_platform
from adaptfir_host.compiler.package import build_package, split
from adaptfir_host.compiler.source import FIRMWARE
from adaptfir_host.device import install
from adaptfir_host.device.targets import board, qemu
from relay import Relay
from support import built, cli_json, require

ESP32 = board_platform("esp32")
# In LMS's machine code
LOWER_SATURATION = struct.pack("<i", 32767), struct.pack("<i", 3)
ILLEGAL_RETURNS = b"\x1d\xf0", b"\x6d\xf0"  # retw.n and ill.n


@pytest.fixture
def image(monkeypatch):
    monkeypatch.setenv("ADAPTFIR_QEMU_IMAGE", str(built("sim-xtensa.elf")))
    return require(qemu.program_and_image)


@pytest.fixture
def esp32(image, tmp_path):
    with Relay(tmp_path, qemu.command(*image)) as cable:
        wait_until(lambda: cable.bytes_to_host)
        yield cable


@pytest.fixture
def llvm():
    require(lambda: xtensa.llvm_program("llc", "--version"))


def spoil_native(monkeypatch, right, wrong):
    def spoiled(build, platform):
        files = build_package(build, platform)
        if build == "native":
            assert right in files["_lms.mpy"]
            files["_lms.mpy"] = files["_lms.mpy"].replace(right, wrong)
        return files

    monkeypatch.setattr(install, "build_package", spoiled)


def all_but_native(build, platform):
    """As after an edit, which must not keep other builds from being recognised."""
    if build == "native":
        raise precompiled.StaleCodeError
    return build_package(build, platform)


def flash(cable, *options):
    return CliRunner().invoke(app, ["flash", "--target", cable.port, *options])


def test_the_carried_machine_code_is_current(llvm):
    is_current = precompiled.FILE.read_text() == compile_xtensa.current_text()
    assert is_current, f"run `{precompiled.COMMAND}`"


def test_it_passes_check(image, usual_check):
    result = cli_json("check", "--target", "qemu")
    assert (result["device"]["architecture"], result["device"]["build"]) == ("xtensawin", "native")
    assert result["sha256"] == usual_check["sha256"]


def test_it_needs_no_compiler(monkeypatch):
    monkeypatch.setattr(platforms, "_installed", lambda _: False)
    assert ESP32.choose(None) == "native"


def test_code_older_than_its_kernel_is_refused(tmp_path):
    firmware = shutil.copytree(FIRMWARE, tmp_path / "adaptfir")
    kernel = firmware / "kernels" / "fixed.py"
    kernel.write_text(kernel.read_text().replace("32767", "32766"))
    with pytest.raises(InputError, match=r"compile_xtensa\.py`, or give --build viper"):
        build_package("native", ESP32, firmware)


def test_code_older_than_the_compiler_is_refused(monkeypatch):
    program = split("native")[1]["_lms"]
    assert precompiled.native_module("_lms", program)
    for stem, changed in (("_new", program), ("_lms", replace(program, exports=["step"]))):
        with pytest.raises(precompiled.StaleCodeError):
            precompiled.native_module(stem, changed)
    monkeypatch.setattr(precompiled, "folder_digest", lambda _: b"edited")
    with pytest.raises(precompiled.StaleCodeError):
        precompiled.native_module("_lms", program)


def test_a_table_is_refused_since_an_esp32_could_not_read_it(llvm):
    with pytest.raises(InputError, match=r"would need data, in \.rodata"):
        xtensa.link(xtensa.assemble("\tret\n\t.section .rodata\n\t.byte 1\n"))


def test_a_users_own_kernels_get_viper(image):
    block = OwnBlock(Path("mine.py"), "Block()", source=with_body("return p[1] * n + m"))
    with open_target("qemu") as device:
        device.create(block)
        assert device.process_at_once(None, [3, 5]).tolist() == [-1, -19]
        assert (device.build, device.identity()["build"]) == ("native", "viper")


def test_viper_reaches_a_far_constant_index(image):
    """mpy-cross 1.29 does not, by itself."""
    source = """import micropython
from array import array
class Block:
    def __init__(self):
        self.kept = array("i", range(400))
    @micropython.viper
    def process(self, d, e):
        kept = ptr32(self.kept)
        kept[300] = kept[399] + 1
        ptr16(e)[0] = int(len(self.kept)) + kept[300]
"""
    with open_target("qemu") as device:
        device.create(OwnBlock(Path("mine.py"), "Block()", source=source))
        assert device.identity()["build"] == "viper"
        assert device.process_at_once(None, [0]).tolist() == [800]


def test_flash_keeps_native_code_that_works_or_was_asked_for(esp32, monkeypatch):
    done = flash(esp32)
    assert done.exit_code == 0
    assert done.stdout.endswith("native build\nSelf-test passed.\n")
    spoil_native(monkeypatch, *LOWER_SATURATION)
    done = flash(esp32, "--build", "native")
    assert done.exit_code == 1
    assert "viper" not in done.output


@pytest.mark.parametrize(
    ("fault", "reason"),
    [(LOWER_SATURATION, "self-test of LMS"), (ILLEGAL_RETURNS, "the device was reset")],
    ids=["wrong bits", "reset"],
)
def test_flash_falls_back_to_viper(esp32, monkeypatch, fault, reason):
    spoil_native(monkeypatch, *fault)
    # The second time, the port is away, as a board's own USB is after a reset.
    ports, open_port = iter([esp32.port, f"{esp32.port}-gone"]), board.open_port
    monkeypatch.setattr(board, "open_port", lambda url: open_port(next(ports, url)))
    done = flash(esp32)
    assert done.exit_code == 0
    assert done.stdout.startswith("The native build failed on this board")
    assert reason in done.stdout
    assert done.stdout.endswith("viper build\nSelf-test passed.\n")
    monkeypatch.setattr(install, "build_package", all_but_native)
    with open_target(esp32.port) as device:
        assert device.build == "viper"


def test_flash_says_what_to_do_if_the_board_stays_away(esp32, monkeypatch):
    monkeypatch.setattr(flashing, "_RETURN_S", 0)
    monkeypatch.setattr(install.Installer, "install", lambda *_: "/lib")  # to save time
    monkeypatch.setattr(flashing, "self_test", lambda _: esp32.unplug() or ["it hangs"])
    with pytest.raises(LinkError, match=f"adaptfir flash --target {esp32.port} --build viper"):
        flashing.flash_and_test(esp32.port, None)
