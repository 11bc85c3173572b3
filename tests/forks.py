"""Starts the `adaptfir` command by forking a server that has done its imports.

Each command still has its own process, exit status, output, folder and environment. pytest's first
process starts the server, which forks a copy of itself for each worker.
"""

import atexit
import contextlib
import functools
import gc
import importlib
import os
import pkgutil
import runpy
import select
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from multiprocessing.connection import Client, Connection
from pathlib import Path

_LIBRARIES = [
    *("edfio", "littlefs", "matplotlib.backends.backend_agg", "mpy_cross", "rich.console"),
    *("rich.progress", "rich.table", "scipy.io", "scipy.io.wavfile", "scipy.signal"),
]
_NOT_THE_COMMANDS = ("__main__", "emulator", "pytest_plugin")


_ADDRESS = "ADAPTFIR_TEST_FORKS"  # the variable that tells workers where the server is


def _read_at_start(environment):
    """The variables that Python or a library may read just once, before the fork."""
    later = ("ADAPTFIR_", "PYTEST_")
    return {name: value for name, value in environment.items() if not name.startswith(later)}


@contextlib.contextmanager
def serving():
    """Only Linux forks safely with these libraries loaded."""
    if sys.platform != "linux":
        yield
        return
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as listener:
        listener.bind(address := f"{folder}/forks")
        os.environ[_ADDRESS] = address
        listener.listen()
        command = [sys.executable, "-P", __file__, str(listener.fileno())]
        with subprocess.Popen(
            command, stdin=subprocess.PIPE, pass_fds=[listener.fileno()]
        ) as server:
            listener.close()
            try:
                yield
            finally:
                server.kill()


class Forks:
    def __init__(self):
        self._environment = None
        self._server = None

    def serves(self, environment):
        return (
            _ADDRESS in environment
            and threading.current_thread() is threading.main_thread()
            and _read_at_start(environment) == self._environment
        )

    def adopt_environment(self):
        """Before any test has changed it."""
        self._environment = _read_at_start(os.environ)

    def run(self, arguments, cwd, environment, timeout_s):
        self._server = self._server or Client(environment[_ADDRESS])
        with tempfile.TemporaryDirectory() as folder:
            outputs = Path(folder, "stdout"), Path(folder, "stderr")
            request = arguments, os.path.abspath(cwd or "."), environment, outputs, timeout_s
            try:
                self._server.send(request)
                status = self._server.recv()
            except BaseException:  # or the next command would get this one's status
                self._server = None
                raise
            return subprocess.CompletedProcess(arguments, status, *map(Path.read_text, outputs))


@functools.cache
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


def _serve_one(worker):
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    with contextlib.suppress(EOFError, OSError):
        while request := worker.recv():
            if not (child := os.fork()):
                worker.close()
                _become_the_command(*request)
            worker.send(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    os._exit(0)


def _serve(listener):
    """Until its standard input closes, as it does if pytest is killed."""
    while listener in select.select([listener, sys.stdin], [], [])[0]:
        _load()
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        worker = Connection(listener.accept()[0].detach())
        if not os.fork():
            listener.close()
            _serve_one(worker)
        worker.close()


if __name__ == "__main__":
    _serve(socket.socket(fileno=int(sys.argv[1])))
