"""The maintainers' page works as written."""

import re
import shutil
import subprocess
import sys

import numpy as np

from support import ROOT

PROVE = """
from adaptfir_host import open_target
from adaptfir_host.judge.selfcheck import all_checks, run_check
checks = [check for check in all_checks().items() if "DcBlocker" in check[0]]
for target, build in [("unix", None), ("unix", "source"), ("unix", "plain"), ("qemu", "native")]:
    with open_target(target, build) as device:
        results = [run_check(*check, device) for check in checks]
    print(len(results), [fault for result in results for fault in result.faults])
"""


def test_adding_a_filter_takes_one_firmware_module_and_one_model(
    unix_platform, qemu_image, tmp_path
):
    for folder in ("firmware", "host", "tools"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    page = (ROOT / "docs" / "maintaining.md").read_text()
    files = dict(re.findall(r"```python\n# (\S+)\n(.*?)```", page, re.S))
    assert [name.split("/")[0] for name in files] == ["firmware", "host"]
    for name, text in files.items():
        (tmp_path / name).write_text(text)

    def python(*arguments):
        prefix = f"import sys; sys.path.insert(0, {str(tmp_path / 'host')!r})\n"
        program = prefix + arguments[0]
        command = [sys.executable, "-c", program, *arguments[1:]]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    for tool in re.findall(r"^python3 tools/dev.py python (\S+)", page, re.M):
        assert "changed" not in python(
            f"import runpy; runpy.run_path({tool!r}, run_name='__main__')"
        )
    assert python(PROVE).splitlines() == ["4 []"] * 4
    np.savetxt(tmp_path / "in.csv", 500 + np.random.default_rng(0).normal(size=600))
    command_line = "import adaptfir_host.__main__"
    run = "run in.csv --filter dc-blocker --set window_bits=4 --report page.html"
    assert "PASSED" in python(command_line, *run.split())
    assert "DcBlocker()" in python(command_line, "bench", "--filter", "dc-blocker")
