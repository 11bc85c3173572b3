"""Starts the `adaptfir` command by forking a server that has done its imports.

Each command still has its own process, exit status, output, folder and environment.
"""

import atexit
import contextlib
import gc
import importlib
import os
import pickle
import pkgutil
import runpy
import signal
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

_LIBRARIES = [
    *("edfio", "littlefs", "matplotlib.backends.backend_agg", "mpy_cross", "rich.console"),
    *("rich.progress", "rich.table", "scipy.io", "scipy.io.wavfile", "scipy.signal"),
]
_NOT_THE_COMMANDS = ("__main__", "emulator", "pytest_plugin")


def _read_at_start(environment):
    """The variables that Python or a library may read just once, before the fork."""
    later = ("ADAPTFIR_", "PYTEST_")
    return {name: value for name, value in environment.items() if not name.startswith(later)}


class Forks:
    def __init__(self):
        self._environment = None
        self._server = None

    def serves(self, environment):
        """Only Linux forks safely with these libraries loaded."""
        return (
            sys.platform == "linux"
            and threading.current_thread() is threading.main_thread()
            and _read_at_start(environment) == self._environment
        )

    def adopt_environment(self):
        """Before any test has changed it."""
        self._environment = _read_at_start(os.environ)

    def run(self, arguments, cwd, environment, timeout_s):
        if self._server is None:
            self._server = subprocess.Popen(
                [sys.executable, "-P", __file__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=self._environment,
            )
        with tempfile.TemporaryDirectory() as folder:
            outputs = Path(folder, "stdout"), Path(folder, "stderr")
            request = arguments, os.path.abspath(cwd or "."), environment, outputs, timeout_s
            try:
                pickle.dump(request, self._server.stdin)
                self._server.stdin.flush()
                status = pickle.load(self._server.stdout)
            except BaseException:  # or the next command would get this one's status
                self._server.kill()
                self.close()
                raise
            return subprocess.CompletedProcess(arguments, status, *map(Path.read_text, outputs))

    def close(self):
        server, self._server = self._server, None
        with server or contextlib.nullcontext():  # closes its pipes, and waits
            pass


def _load():
    import adaptfir_host
    from adaptfir_host.app.cli import app
    from adaptfir_host.models.model import all_models
    from adaptfir_host.models.signals import identification

    ours = [m.name for m in pkgutil.walk_packages(adaptfir_host.__path__, "adaptfir_host.")]
    for name in [*ours, *_LIBRARIES]:
        if not any(part in name for part in _NOT_THE_COMMANDS):
            with contextlib.suppress(ImportError):  # some have no wheels for some platforms
                importlib.import_module(name)
    with contextlib.suppress(adaptfir_host.InputError):  # parsing a command imports more
        app(["replay", "absent.run"], standalone_mode=False)
    vectors = [vector.astype(float) for vector in identification(1, 64, 4)]
    for family in all_models():  # numba loads a reference's code at its first call
        model = family.example().model
        model.reference().process(*vectors[-model.inputs :])
    gc.freeze()  # or each collection would copy the server's memory


def _become_the_command(arguments, cwd, environment, outputs, timeout_s):
    signal.alarm(timeout_s)
    files = [open(os.devnull), *(open(path, "w") for path in outputs)]  # noqa: SIM115
    for number, file in enumerate(files):
        with file:
            os.dup2(file.fileno(), number)
    os.chdir(cwd)
    os.environ.update(environment)
    sys.path.insert(0, cwd)
    sys.argv[1:] = arguments
    status = 0
    try:
        runpy.run_module("adaptfir_host", run_name="__main__", alter_sys=True)
    except SystemExit as end:
        status = end.code or 0
    # As Python ends, but for freeing every module, which takes longer than most commands.
    threading._shutdown()
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)


def _serve():
    requests, replies = open(os.dup(0), "rb"), open(os.dup(1), "wb", 0)  # noqa: SIM115
    os.dup2(2, 1)
    _load()
    while requests.peek():
        request = pickle.load(requests)
        if not (child := os.fork()):
            requests.close()
            replies.close()
            _become_the_command(*request)
        pickle.dump(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), replies)
    os._exit(0)


if __name__ == "__main__":
    _serve()
