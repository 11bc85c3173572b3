import re

import pytest

from relay import Relay
from support import ROOT

pytestmark = pytest.mark.usefixtures("unix_platform")

WHICH_BOARD = """
import os, time, pytest
@pytest.mark.parametrize("number", range(6))
def test_board(device, number):
    with open("seen", "a") as log:
        log.write(f"{os.environ['PYTEST_XDIST_WORKER']} {device.name}\\n")
"""


def test_the_documented_test_passes(same_cache, pytester):
    pytester.makepyfile(
        re.search(r"```python\n(# test_.*?)```", (ROOT / "docs" / "testing.md").read_text(), re.S)[
            1
        ]
    )
    pytester.runpytest_subprocess(
        "--adaptfir-target", "unix", "--junitxml", "out.xml"
    ).assert_outcomes(passed=1)
    assert "adaptfir_firmware" in (pytester.path / "out.xml").read_text()


def test_the_documented_program_runs(pytester):
    """Unless ADAPTFIR_CACHE is set, as on a machine that has nothing cached."""
    program = re.search(r"```python\n(.*?)```", (ROOT / "docs" / "testing.md").read_text(), re.S)[1]
    printed = pytester.runpython(pytester.makepyfile(program)).outlines
    assert [line.split()[0][:4] for line in printed[1:]] == ["True", "None"]


def test_each_worker_gets_a_board_of_its_own(same_cache, pytester):
    pytester.makepyfile(WHICH_BOARD)
    with Relay(pytester.mkdir("one")) as one, Relay(pytester.mkdir("two")) as two:
        options = [f"--adaptfir-target={relay.port}" for relay in (one, two)]
        pytester.runpytest_subprocess("-n", "auto", *options).assert_outcomes(passed=6)
        assert (
            "a board for each worker"
            in pytester.runpytest_subprocess("-n", "3", *options).stderr.str()
        )
    pairs = {tuple(line.split()) for line in (pytester.path / "seen").read_text().splitlines()}
    assert sorted(port for _, port in pairs) == sorted([one.port, two.port])


def test_an_absent_board_is_an_error_and_never_a_skip(pytester):
    pytester.makepyfile("def test_board(device): pass")
    result = pytester.runpytest_subprocess(f"--adaptfir-target={pytester.path}/ttyNone")
    result.assert_outcomes(errors=1)
    assert "cannot open the port" in result.stdout.str()
