import ast
import json
import os
import shutil
import subprocess
import sys
from array import array
from dataclasses import replace

import numpy as np
import pytest

import bare_metal
import build_images
from adaptfir_host import DeviceError, FilterSpec, InputError, open_target
from adaptfir_host.compiler import package
from adaptfir_host.compiler.builds import mpy_cross
from adaptfir_host.compiler.platforms import ARCHITECTURES, Platform
from adaptfir_host.compiler.program import optimised
from adaptfir_host.compiler.source import FIRMWARE, module_names, read_module
from adaptfir_host.device.targets import default_target, qemu, unix
from adaptfir_host.device.targets.pico import PICO
from adaptfir_host.judge import selfcheck
from adaptfir_host.models.model import all_models
from adaptfir_host.models.signals import tour
from hosted import hosted_firmware, run_hosted
from support import GRADIENT_FILTERS, built, cli_json, require
from update_lists import NAMES_FILE, PACKAGE_FILE, names_text, package_text

KERNELS = [read_module(name) for name in module_names() if read_module(name).kernels]


@pytest.mark.parametrize("build", ["native", "viper"])
def test_an_emulated_board_gives_the_same_bits(qemu_image, usual_check, build):
    result = cli_json("check", "--target", "qemu", "--build", build)
    assert (result["device"]["build"], result["sha256"]) == (build, usual_check["sha256"])


def test_the_picos_code_passes_every_check(qemu_image, monkeypatch):
    """On a Cortex-M3, which runs it too, since pico-sim takes longer."""
    monkeypatch.setattr(qemu, "_CORTEX_M3", qemu._CORTEX_M3._replace(architecture="armv6m"))
    with open_target("qemu", "native") as device:
        assert [result.name for result in selfcheck.check(device) if result.faults] == []


def test_a_share_of_the_checks_on_pico_sim(pico_image):
    checks = list(selfcheck.all_checks(quick=False).items())[::6]
    with open_target("pico-sim", "native") as device:
        assert [name for name, run in checks if selfcheck.run_check(name, run, device).faults] == []


@pytest.mark.parametrize("version", ["1.28", "1.29"])
@pytest.mark.parametrize("build", ["viper", "source", "plain"])
def test_unix_ports_give_the_same_bits(unix_platform, usual_check, version, build):
    if build not in unix_platform.builds():
        pytest.skip(f"this unix port has no {build} build")
    program = require(lambda: unix.install(version))
    if (program, build) == (unix.interpreter(), usual_check["device"]["build"]):
        result = usual_check
    else:
        result = cli_json("check", "--build", build, ADAPTFIR_MICROPYTHON=program)
    assert result["device"]["micropython"].startswith(version)
    assert result["sha256"] == usual_check["sha256"]


def test_a_port_without_emitter_floats_or_big_integers(usual_check):
    program = built("micropython-bare")
    for code in ("@micropython.viper\ndef f():pass", "1.5", "print(1<<70)"):
        assert subprocess.run([program, "-c", code], capture_output=True).returncode
    result = cli_json("check", ADAPTFIR_MICROPYTHON=str(program))
    assert (result["device"]["build"], result["sha256"]) == ("plain", usual_check["sha256"])


@pytest.mark.parametrize(
    ("target", "build"), [("qemu", "source"), ("qemu", "plain"), ("pico-sim", "viper")]
)
def test_other_builds_on_a_32_bit_board(pico_image, qemu_image, target, build):
    with open_target(target, build) as device:
        assert selfcheck.self_test(device) == []


def assert_the_devices_bits(firmware, device):
    for case in (case for model in all_models() for case in model.cases()):
        run = case.spec, *case.vectors()
        assert np.array_equal(run_hosted(*run, firmware), device.run(*run)), case.name


def test_the_plain_build_gives_the_same_bits_in_this_python(device):
    assert_the_devices_bits(hosted_firmware(), device)


@pytest.mark.parametrize("core", bare_metal.CORES)
def test_each_core_gives_the_same_bits(device, core):
    firmware = bare_metal.native_firmware(core)
    assert_the_devices_bits(firmware, device)
    results = []
    for side in (firmware, hosted_firmware()):
        left, right, frames = array("h", bytes(64)), array("h", bytes(64)), bytearray(range(256))
        side.from_i2s(frames, left, right, bits=32, gain_q8=300)
        side.from_adc(array("H", range(0, 64000, 2000)), left, gain_q8=200)
        side.to_i2s(frames, left, right, bits=32)
        results.append((frames, side.NLMS(2).step(-5, -7)))
    assert results[0] == results[1]


def test_cortex_m4_code_multiplies_and_accumulates(tmp_path):
    from adaptfir_host.compiler.native import machine_code

    code, _ = machine_code(optimised(bare_metal.native_parts()[1]["_nlms"]), "nlms", "armv7em")
    halves = np.frombuffer(code[: len(code) // 2 * 2], "<u2")
    mla_or_smla = (
        (halves[:-1] & 0xFFE0 == 0xFB00) & (halves[1:] >> 12 != 15) & (halves[1:] & 0xC0 == 0)
    )
    assert mla_or_smla.sum() >= 24  # two loops of eight turns, with up to two in each


@pytest.mark.parametrize("name", GRADIENT_FILTERS)
def test_every_tap_loop_runs_in_bursts(name):
    """Left to LLVM it would give the same bits, and be slower."""
    from adaptfir_host.compiler.llvm import Unit

    stem = "_" + name.replace("-", "_")
    program = optimised(bare_metal.native_parts()[1][stem])
    for architecture in ("armv6m", "armv7m", "armv7emsp"):
        loops = Unit(program, name, True, architecture).stand_ins.loops
        assert len(loops) == (1 if name.startswith(("sign-data", "sign-sign")) else 2)
        module = package.build_package("native", Platform.of("", architecture))[f"{stem}.mpy"]
        assert all(array("H", loop).tobytes() in module for loop in loops), architecture


@pytest.mark.parametrize("architecture", ["armv6m", "xtensawin", "rv32imc"])
def test_every_module_compiles(architecture):
    for path in FIRMWARE.parent.glob("[ae]*/**/*.py"):
        assert mpy_cross(path.read_text(), path.name, architecture)[:1] == b"M"
    platform = replace(PICO, mpy=PICO.mpy & 0x3FF | ARCHITECTURES.index(architecture) << 10)
    assert "_amfa.mpy" in package.build_package("viper", platform)


def test_no_kernel_indexes_by_a_variable_in_a_register():
    """MicroPython 1.26 and 1.27 corrupt such an index. The subset itself sees to -x and ~x."""
    found = []
    for module in KERNELS:
        for name, kernel in module.kernels.items():
            stores = [
                n
                for n in ast.walk(kernel.node)
                if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)
            ]
            stores.sort(key=lambda node: (node.lineno, node.col_offset))
            registers = list(
                dict.fromkeys([a.arg for a in kernel.node.args.args] + [n.id for n in stores])
            )[:3]
            indexes = {
                ast.unparse(n.slice) for n in ast.walk(kernel.node) if isinstance(n, ast.Subscript)
            }
            found += [f"{module.name}.{name}: {index}" for index in indexes & set(registers)]
    assert found == []


def test_repeated_constants_agree():
    names = "fixed boltzmann control steadiness logs spectra echo_filter echo_watch echo_suppressor"
    homes = [read_module(f"kernels.{name}") for name in names.split()]
    shared = {name: value for home in homes for name, value in home.constants.items()}
    repeats = [
        (shared[name[1:]], value)
        for m in KERNELS
        for name, value in m.constants.items()
        if name[0] == "_" and name[1:] in shared
    ]
    assert len(repeats) > 40
    assert all(original == repeat for original, repeat in repeats)


@pytest.mark.parametrize(
    ("architecture", "has_viper", "build"),
    [
        *((name, True, "native") for name in ("armv6m", "armv7m", "armv7emsp", "armv7emdp")),
        ("rv32imc", False, "native"),
        ("xtensawin", True, "native"),
        ("xtensa", True, "plain"),
        ("none", False, "plain"),
    ],
)
def test_the_fastest_build_is_chosen(architecture, has_viper, build):
    mpy = PICO.mpy & 0x3FF | ARCHITECTURES.index(architecture) << 10
    assert replace(PICO, mpy=mpy, has_viper=has_viper).choose(None) == build


def test_windows_defaults_to_the_emulated_pico(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    monkeypatch.delenv("ADAPTFIR_MICROPYTHON", raising=False)
    assert default_target() == "pico-sim"
    with pytest.raises(DeviceError, match="use --target pico-sim"):
        unix.interpreter()


def test_old_firmware_and_impossible_builds_are_named():
    with pytest.raises(DeviceError, match=r"1\.22\.2, and adaptfir needs 1\.23"):
        replace(PICO, version=(1, 22, 2)).choose(None)
    with pytest.raises(InputError, match="it can run plain"):
        replace(PICO, mpy=0, has_viper=False).choose("native")


def test_package_json_lists_every_file():
    assert PACKAGE_FILE.read_text() == package_text()
    assert NAMES_FILE.read_text() == names_text()
    assert ["adaptfir/agent/frames.py"] * 2 in json.loads(package_text())["urls"]


def test_the_manifest_freezes_a_working_package(qemu_image, monkeypatch, tmp_path):
    built("mps2-an385-frozen.elf")  # and so all of it but today's firmware
    image = shutil.copy(build_images.qemu_frozen(), tmp_path)
    monkeypatch.setitem(os.environ, "ADAPTFIR_QEMU_IMAGE", image)
    spec = FilterSpec("nlms", 5, canceller=True)
    x, d = (vector[-100:] for vector in tour(5)())
    with open_target("qemu") as device, device.prompt() as repl:
        frozen = (
            "import sys\nfor m in list(sys.modules):del sys.modules[m]\nsys.path[:]=['.frozen']\n"
        )
        found = repl.evaluate(
            f"[f.step(*p) for p in zip({x.tolist()},{d.tolist()})]",
            f"{frozen}{spec.imports()}\nf={spec.code()}",
        )
    assert found == run_hosted(spec, x, d).tolist()
