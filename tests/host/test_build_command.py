import json
import shutil

import pytest

from adaptfir_host import DeviceError, FilterSpec, open_target
from adaptfir_host.compiler.boards import board_platform
from adaptfir_host.compiler.package import build_package
from adaptfir_host.device.targets.pico import PICO
from support import cli, mpremote


def contents(folder):
    paths = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


@pytest.mark.parametrize(
    ("name", "architecture", "build"),
    [
        ("RPI_PICO_W", "armv6m", "native"),
        ("Pico 2", "armv7emsp", "native"),
        ("RPI_PICO2-RISCV", "rv32imc", "native"),
        ("Teensy 4.1", "armv7emdp", "native"),
        ("ESP32_GENERIC_C3", "rv32imc", "native"),
        ("esp32s3", "xtensawin", "native"),
        ("esp8266", "xtensa", "plain"),
    ],
)
def test_boards_are_known_as_users_name_them(name, architecture, build):
    platform = board_platform(name)
    assert (platform.architecture, platform.choose(None)) == (architecture, build)


def test_an_unknown_board_or_an_impossible_build_writes_nothing(tmp_path):
    out = tmp_path / "out"
    assert "pico2-riscv, pyboard" in cli("build", "--board", "uno", "--out", out, status=2)
    assert "it can run viper" in cli(
        "build", "--board", "unix-x64", "--build", "native", "--out", out, status=2
    )
    assert not out.exists()


def test_a_second_run_leaves_no_stale_file_and_keeps_the_users(tmp_path):
    cli("build", "--board", "pico", "--build", "source", "--out", tmp_path)
    mine = {"main.py": b"a", "adaptfir/notes.txt": b"b"}
    for name, content in mine.items():
        (tmp_path / name).write_bytes(content)
    cli("build", "--board", "pico", "--out", tmp_path, afresh=True)
    found = contents(tmp_path)
    listed = json.loads(found.pop("package.json"))["urls"]
    flashed = {f"adaptfir/{name}": data for name, data in build_package("native", PICO).items()}
    assert found == flashed | mine
    assert listed == [[name, name] for name in sorted(flashed)]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("package.json", '{"urls": []}'),
        ("package.json", "[broken"),
        ("package.json", '{"adaptfir build": "", "urls": [["adaptfir/../main.py", ""]]}'),
        ("adaptfir/nlms.py", "mine = 1"),
    ],
)
def test_a_file_of_the_users_is_never_replaced(tmp_path, name, content):
    (tmp_path / "adaptfir").mkdir()
    (tmp_path / name).write_text(content)
    message = cli("build", "--board", "pico", "--build", "source", "--out", tmp_path, status=2)
    assert "was not written by `adaptfir build`" in message
    assert contents(tmp_path) == {name: content.encode()}


def test_a_board_that_mip_installed_it_on_is_recognised(relay, unix_platform, tmp_path):
    if unix_platform.architecture != "x64":
        pytest.skip("this unix port is not x86-64")
    installed = tmp_path / "board/lib/adaptfir"
    shutil.rmtree(installed)
    installed.mkdir()
    (installed / "_of_an_older_release.mpy").touch()
    cli("build", "--board", "unix-x64", "--build", "plain", "--out", tmp_path / "out")
    mpremote(relay.port, "resume", "mip", "install", tmp_path / "out/package.json")
    with open_target(relay.port) as board:
        assert board.run(FilterSpec("lms", 2), [0], [7]).tolist() == [7]
        assert board.build == "plain"
    (installed / "lms.py").touch()  # hides lms.mpy
    with open_target(relay.port) as board, pytest.raises(DeviceError, match="adaptfir flash"):
        board.create(FilterSpec("lms", 2))
