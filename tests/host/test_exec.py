import os
import signal
import subprocess
from contextlib import contextmanager

import pytest

from adaptfir_host import DeviceError, FilterSpec, open_target
from adaptfir_host.device.script import run_script
from relay import Relay
from support import COMMAND, cli

ENDLESS = """import time
try:
    print("started")
    while True:
        time.sleep_ms(10)
finally:
    print("tidied")
"""


def save(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())
    return folder / next(iter(files))


def output(device, script):
    printed = []
    assert run_script(device, script, printed.append) == 0
    return "".join(printed)


@contextmanager
def started(script, target):
    """The command, once the script's first line has come."""
    with subprocess.Popen(
        [*COMMAND, "exec", script, "--target", target],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            assert process.stdout.readline() == "started\n"
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize("target", ["unix", "qemu", "pico-sim"])
def test_a_script_with_modules_beside_it(pico_image, qemu_image, tmp_path, target):
    files = {
        'it\'s "mine" é.py': "\ufeffimport clean\r\nif __name__ == '__main__':\r\n"
        "    print('5 µV', clean.f.step(0, 7), clean.gain, '\\x04>')\r\n    clean.fail()\r\n",
        "clean.py": "from adaptfir import NLMS\nfrom parts.a import gain\nf = NLMS(2)\n"
        "def fail():\n    raise ValueError('größe')\n",
        "parts/__init__.py": "",
        "parts/a.py": "from . import b\ngain = b.gain\n",
        "parts/b.py": "gain = 3\n",
        "adaptfir/__init__.py": "raise OSError\n",
    }
    script, printed = save(tmp_path, files), []
    with open_target(target) as device:
        with pytest.raises(DeviceError) as caught:
            run_script(device, script, printed.append)
        assert "".join(printed) == "5 µV 7 3 \x04>\n"
        assert str(caught.value).splitlines() == [
            "Traceback (most recent call last):",
            f'  File "{script}", line 4, in <module>',
            f'  File "{tmp_path / "clean.py"}", line 5, in fail',
            "ValueError: größe",
        ]
        save(tmp_path, {"clean.py": files["clean.py"] + "fail = int\n"})
        assert output(device, script).startswith("5 µV")
        assert device.run(FilterSpec("lms", 2), [0], [7]).tolist() == [7]


@pytest.mark.parametrize(
    ("text", "status", "words"),
    [
        ("import asyncio", 0, ""),
        ("import sys\nsys.exit()\n1/0", 0, ""),
        ("import sys\nsys.exit(7)", 7, ""),
        ("import sys\nsys.exit('no sensor')", 1, "no sensor"),
        ("\n1/0", 1, 'a.py", line 2, in <module>\nZeroDivisionError'),
        ("from machine import ADC", 1, "ADC\nIt ran on unix; --target auto"),
        ("\n\ndef f(:", 1, 'a.py", line 3\nSyntaxError'),
        ("x = []\nwhile True:\n x.append(bytearray(999))", 1, "MemoryError"),
    ],
)
def test_the_status_is_the_scripts(unix_platform, tmp_path, text, status, words):
    script = save(tmp_path, {"a.py": text})
    done = subprocess.run([*COMMAND, "exec", script], capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stdout) == (status, "")
    assert words in done.stderr


def test_a_script_that_cannot_be_read_leaves_the_board_alone(relay, tmp_path):
    assert "no such file" in cli("exec", tmp_path / "a.py", "--target", relay.port, status=2)
    assert relay.bytes_to_device == 0


def test_adaptfir_is_installed_and_nothing_else_is_left(unix_platform, tmp_path):
    script = save(tmp_path, {"a.py": "import b, adaptfir\nprint(adaptfir.FULL)", "b.py": ""})
    (board := tmp_path / "board").mkdir()
    with Relay(board) as relay:
        assert cli("exec", script, "--target", relay.port, "--build", "plain") == "1\n"
    assert sorted(path.name for path in [*board.glob("*"), *board.glob("*/*")]) == [
        "adaptfir",
        "lib",
    ]


def test_a_script_may_be_silent_for_longer_than_the_timeout(relay, tmp_path):
    script = save(tmp_path, {"a.py": "import time\ntime.sleep(5)\nprint('done')"})
    assert cli("exec", script, "--target", relay.port, ADAPTFIR_TIMEOUT="2") == "done\n"


@pytest.mark.parametrize(("stop", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_stops_the_script_and_leaves_the_board_usable(relay, tmp_path, stop, status):
    with started(save(tmp_path, {"a.py": ENDLESS}), relay.port) as process:
        process.send_signal(stop)
        assert process.communicate(timeout=20)[0] == "tidied\n"
        assert process.returncode == status
    with open_target(relay.port) as board:
        assert board.run(FilterSpec("lms", 2), [0], [7]).tolist() == [7]


def test_after_the_host_is_killed_the_next_script_runs(relay, tmp_path):
    with started(save(tmp_path, {"a.py": ENDLESS}), relay.port):
        pass
    assert cli("exec", save(tmp_path, {"b.py": "print(1)"}), "--target", relay.port) == "1\n"


def test_ctrl_c_at_a_terminal_reaches_a_script_on_the_emulated_pico(pico_image, tmp_path):
    with started(save(tmp_path, {"a.py": ENDLESS}), "pico-sim") as process:
        os.killpg(process.pid, signal.SIGINT)
        assert process.communicate(timeout=60)[0] == "tidied\n"


def test_a_reader_that_has_had_enough_stops_the_script(device, tmp_path):
    def write(_):
        raise BrokenPipeError

    with pytest.raises(BrokenPipeError):
        run_script(device, save(tmp_path, {"a.py": ENDLESS}), write)
    assert output(device, save(tmp_path, {"b.py": "print(1)"})) == "1\n"


@pytest.mark.parametrize(("accident", "words"), [("unplug", "unplugged"), ("reset", "was reset")])
def test_a_vanished_board_ends_the_command(relay, tmp_path, accident, words):
    with started(save(tmp_path, {"a.py": ENDLESS}), relay.port) as process:
        getattr(relay, accident)()
        assert words in process.communicate(timeout=20)[0]
        assert process.returncode == 3
