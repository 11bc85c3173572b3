import contextlib
import os
import socket
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
import serial
import soundfile
from serial import rfc2217

from adaptfir_host import DeviceError, FilterSpec, LinkError, open_target
from adaptfir_host.models.signals import identification
from support import COMMAND, cli, cli_json, save_table

SPEC = FilterSpec("nlms", 16, canceller=True)


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.fixture
def streaming(relay, tmp_path):
    """An `adaptfir run` that is in mid-stream."""
    relay.baud = 460800
    soundfile.write(tmp_path / "long.wav", np.column_stack(identification(1, 200_000, 8)), 8000)
    options = "--filter", "nlms", "--bare", "--target", relay.port, "--out", tmp_path / "out.csv"
    command = [*COMMAND, "run", tmp_path / "long.wav", *options]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as process:
        wait_until(lambda: relay.bytes_to_device > 20_000)
        yield process
        process.kill()


def test_one_damaged_byte_in_a_thousand(device, relay):
    x, d = identification(1, 100_000, 16)
    relay.damage = 1e-3
    with open_target(relay.port) as board:
        e = board.run(SPEC, x, d)
        assert board.resent_frames > 300
        assert board.timing()[0] == len(x)
    assert relay.damaged > 500
    assert np.array_equal(e, device.run(SPEC, x, d))
    assert relay.most_unread < 160  # at the REPL, one window of code; frames are held to 127 below


def test_the_line_is_kept_busy_within_127_bytes(relay):
    x, d = identification(1, 2800, 4)
    with open_target(relay.port) as board:
        board.timing()  # starts the agent
        relay.baud, relay.most_unread, relay.bytes_to_device = 115200, 0, 0
        board.run(SPEC, x, d)
        assert 63 < relay.most_unread <= 127
        assert relay.bytes_to_device < 4.8 * len(x)
        board.run(FilterSpec("amfa", 20, {"schedule": "full", "bits": 11}), x[:30], d[:30])  # slow
        assert relay.most_unread <= 127


def test_a_filter_that_is_quick_only_on_silence_is_not_taken_for_hung(relay):
    """Its calls stay short, which shows in the frames that the silence takes."""
    silence = np.zeros(100, np.int16)
    with open_target(relay.port) as board:
        board.create(FilterSpec("amfa", 64, {"schedule": "full", "bits": 12}))
        relay.bytes_to_device = 0
        board.process(silence, silence)
    assert relay.bytes_to_device >= 63 * len(silence)


def test_every_byte_value_arrives_unchanged(relay):
    d = np.arange(-32768, 32768).astype(np.int16)
    with open_target(relay.port) as board:
        assert np.array_equal(board.run(FilterSpec("lms", 1, {"step": 0}), d, d), d)


@pytest.mark.parametrize(
    ("accident", "words"),
    [("unplug", "unplugged"), ("reset", "was reset"), ("silence", "stopped answering")],
)
def test_an_accident_is_status_3_and_leaves_no_output(relay, streaming, tmp_path, accident, words):
    if accident == "silence":
        relay.silent = True
    else:
        getattr(relay, accident)()
    assert words in streaming.communicate(timeout=10)[0]
    assert streaming.returncode == 3
    assert sorted(path.name for path in tmp_path.iterdir()) == ["board", "long.wav"]


def test_after_the_host_is_killed_the_next_command_works(relay, streaming):
    streaming.kill()
    streaming.wait()
    with open_target(relay.port) as board:
        assert board.run(FilterSpec("lms", 2), [0], [7]).tolist() == [7]


def test_after_half_a_frame_mpremote_gets_its_repl(relay, streaming):
    streaming.kill()
    streaming.wait()
    with serial.Serial(relay.port) as port:
        port.write(b"\xa5" + bytes(30))
    from mpremote.transport_serial import SerialTransport

    transport = SerialTransport(relay.port, timeout=1)
    transport.enter_raw_repl(soft_reset=False, timeout_overall=3)  # a reset would end a unix port
    transport.close()


def parents():
    listing = subprocess.run(["ps", "-eo", "pid,ppid,stat"], capture_output=True, text=True).stdout
    rows = [line.split() for line in listing.splitlines()[1:]]
    return {int(pid): int(parent) for pid, parent, state in rows if not state.startswith("Z")}


@pytest.mark.parametrize("target", ["unix", "pico-sim", "qemu"])
def test_no_process_outlives_a_killed_host(pico_image, qemu_image, target):
    script = (
        "from adaptfir_host import open_target\nwith"
        f" open_target({target!r}):print(flush=True);input()"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as host:
        host.stdout.readline()
        (child,) = [pid for pid, parent in parents().items() if parent == host.pid]
        host.kill()
    wait_until(lambda: child not in parents())


def test_an_exception_on_the_device_comes_with_its_traceback(device):
    device.create(SPEC)
    with pytest.raises(DeviceError, match=r'(?s)Traceback.*storage", line \d+.*OSError'):
        device.call("method", "load", "/absent'\n")
    assert len(device.process([1], [1])) == 1


def test_a_port_that_is_absent_or_mute(tmp_path):
    assert "cannot open the port" in cli("check", "--target", tmp_path / "ttyNone", status=3)
    ours, theirs = os.openpty()
    assert "does not answer" in cli(
        "check",
        "--target",
        os.ttyname(theirs),
        "--junit",
        tmp_path / "j.xml",
        status=3,
        ADAPTFIR_TIMEOUT="2",
    )
    assert 'errors="1"' in (tmp_path / "j.xml").read_text()
    os.close(ours)
    os.close(theirs)


def test_an_interrupted_link_is_never_reused(relay, monkeypatch):
    monkeypatch.setenv("ADAPTFIR_TIMEOUT", "2")
    with open_target(relay.port) as board:
        board.timing()  # starts the agent
        relay.silent = True
        with pytest.raises(LinkError):
            board.create(SPEC)
        relay.silent = False
        with pytest.raises(LinkError, match="open the target again"):
            board.create(SPEC)


class _PtyWithModemLines(serial.Serial):
    cts = dsr = ri = cd = dtr = rts = False


def test_a_remote_board_over_rfc2217(relay, tmp_path):
    def serve(listener):
        with listener.accept()[0] as client, _PtyWithModemLines(relay.port, timeout=0.01) as port:
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            manager = rfc2217.PortManager(port, client.makefile("wb", 0))

            def forward():
                with contextlib.suppress(OSError, TypeError):
                    while True:
                        client.sendall(b"".join(manager.escape(port.read(port.in_waiting or 1))))

            threading.Thread(target=forward, daemon=True).start()
            with contextlib.suppress(OSError):
                while received := client.recv(1024):
                    port.write(b"".join(manager.filter(received)))

    recording = save_table(tmp_path / "a.csv", *identification(1, 1000, 8))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, args=[listener], daemon=True).start()
        remote = cli_json(
            "run", recording, "--target", f"rfc2217://127.0.0.1:{listener.getsockname()[1]}"
        )
    assert remote["sha256"] == cli_json("run", recording)["sha256"]
