"""Runs a user's script on a device, from RAM, with the modules that lie beside it."""

import ast
import codecs
import contextlib
import re
import secrets
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from ..compiler.builds import Files
from ..errors import AdaptfirError, DeviceError, LinkError
from ..files import read_source
from ..progress import note
from .device import Device
from .repl import RESET_ADVICE, Repl, bytes_waiting, port_errors
from .upload import explained, hold_in_ram

_RAM_FOLDER = "/_adaptfir/"  # agent/memory.py's
_SCRIPT = "script"  # its name there, which no import finds

# `ending` is set before the mark is printed. A second call finds no script, so runs nothing.
_RUNNER = """import gc,io,sys
ending=None
scope={'__name__':'__main__'}
def forget():
 for n in list(sys.modules):
  if n.split('.')[0] in %(modules)r:del sys.modules[n]
def run():
 global ending
 text=m.files.pop(%(script)r)
 try:
  forget();m.__enter__();keys(1)
  code=compile(text,%(name)r,'exec');text=None;gc.collect()
  exec(code,scope)
  ending=0,''
 except SystemExit as e:
  c=e.args[0] if e.args else None
  ending=(int(c or 0),'')if c is None or isinstance(c,int)else(1,str(c))
 except BaseException as e:
  scope.clear() if isinstance(e,MemoryError) else 0
  t=io.StringIO();sys.print_exception(e,t);ending=1,t.getvalue()
 finally:keys(0);print(end=%(mark)r)
def tidy():
 forget()
 if FOLDER in sys.path:m.__exit__()
def keys(on):
 if sys.platform in('linux','darwin'):
  import termios
  a=termios.tcgetattr(0);s=129 if sys.platform=='linux' else 1<<31|128
  a[3]=a[3]|s if on else a[3]&~s;termios.tcsetattr(0,0,a)"""
# `keys` sets ISIG and NOFLSH: only through those does a unix port see Ctrl-C.

# What a board prints last, when it has come to a prompt by another way than the mark
_PROMPT = re.compile(rb"(\x04(Traceback[^\x04]*)?\x04|CTRL-B to exit\r\n|information\.\r\n>>)> ?$")
_ESP_BOOT = re.compile(rb"\nrst:0x\w+ \(\w+\),boot:")


class ScriptError(DeviceError):
    """The script raised an exception. The message is its traceback."""

    exit_status = 1


def _imports(text: str, package: list[str]) -> Iterator[list[str]]:
    """The dotted names, in parts, that a module of this package may import."""
    try:
        tree = ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return  # the device will say what is wrong
    for node in ast.walk(tree):
        match node:
            case ast.Import(names):
                yield from (alias.name.split(".") for alias in names)
            case ast.ImportFrom(module, names, level):
                start = package[: len(package) - level + 1] if level else []
                home = start + (module.split(".") if module else [])
                yield from ([*home, alias.name] for alias in names)
            case ast.Call(ast.Name("__import__"), [ast.Constant(str(name)), *_]):
                yield name.split(".")


def _modules_beside(script: Path, text: str) -> dict[str, str]:
    """Those that it imports, directly or not, by their paths from its folder."""
    found: dict[str, str] = {}
    waiting = list(_imports(text, []))
    while waiting:
        parts = waiting.pop()
        if parts[0] == "adaptfir":  # the device's own, even if `build` left a folder here
            continue
        stems = ("/".join(parts[: count + 1]) for count in range(len(parts)))
        for name in (stem + end for stem in stems for end in (".py", "/__init__.py")):
            if name not in found and (script.parent / name).is_file():
                found[name] = read_source(script.parent / name)
                waiting += _imports(found[name], name.split("/")[:-1])
    return found


def script_files(script: Path) -> Files:
    """The script and its modules, by their names in the device's RAM."""
    text = read_source(script)
    sources = _modules_beside(script, text) | {_SCRIPT: text}
    return {name: source.encode() for name, source in sources.items()}


class _Output:
    """Passes on what the script prints, as text with plain newlines, up to the mark."""

    def __init__(self, repl: Repl, write: Callable[[str], object]) -> None:
        self.mark = b"\x04" + secrets.token_hex(4).encode()
        self.write = write
        self.ended = False
        self._port = repl.port
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._held = self._latest = b""

    def pass_on(self) -> None:
        """Waits no longer than the port's time-out."""
        with port_errors():
            received = self._port.read(bytes_waiting(self._port) or 1)
        self._latest = (self._latest + received)[-1000:]
        ready, mark, _ = (self._held + received).partition(self.mark)
        at_prompt = not received and _PROMPT.search(self._latest)
        self.ended = bool(mark or at_prompt or _ESP_BOOT.search(self._latest))
        unfinished = (b"\r", *(self.mark[:count] for count in range(1, len(self.mark))))
        self._held = next((end for end in unfinished if ready.endswith(end) and not mark), b"")
        ready = ready.removesuffix(self._held).replace(b"\r\n", b"\n")
        if text := self._decoder.decode(ready, self.ended):
            self.write(text)


def _interrupt(repl: Repl, output: _Output) -> None:
    """The script gets a second for its `finally` blocks before Ctrl-C is repeated."""
    deadline = time.monotonic() + repl.timeout_s
    while not output.ended and time.monotonic() < deadline:
        repl.interrupt()
        again_at = time.monotonic() + repl.timeout_s / 6
        while not output.ended and time.monotonic() < again_at:
            output.pass_on()


def _finish(device: Device, repl: Repl, cleanly: bool) -> None:
    """A script that was cut short may have left timers or DMA running."""
    if cleanly or not device.platform.can_restart:
        repl.evaluate("tidy()")
    else:
        repl.soft_reset()


def _stop(device: Device, repl: Repl, output: _Output) -> None:
    if device.platform.name == "qemu":  # its port never looks for Ctrl-C, and ends with the host
        return
    try:
        with contextlib.suppress(OSError):  # of `write`, whose reader had Ctrl-C too
            _interrupt(repl, output)
        _finish(device, repl, cleanly=False)
    except AdaptfirError as error:
        note(f"The script may still be running: {error}")


def _in_users_terms(traceback: str, script: Path, name: str) -> str:
    def frame(found: re.Match[str]) -> str:
        file = found[1]
        if file == name:
            file = str(script)
        elif file.startswith(_RAM_FOLDER):
            file = str(script.parent / file.removeprefix(_RAM_FOLDER))
        return f'  File "{file}"{found[2]}'

    traceback = re.sub(r'  File "<string>".*, in run\n', "", traceback, count=1)
    return re.sub(r'(?m)^  File "(.*)"(, line \d+|$)', frame, traceback).strip()


def run_script(device: Device, script: Path, write: Callable[[str], object]) -> int:
    """Gives `write` the script's output as it comes, and returns its `sys.exit` status, or 0.

    If the script raises, so does this: a ScriptError. Any exception on the host, from Ctrl-C or
    from `write`, stops the script before it is passed on.
    """
    files = script_files(script)
    name = script.name.encode(errors="replace").decode()
    device.need_firmware()
    with device.prompt() as repl:
        output = _Output(repl, write)
        packages = sorted({re.split(r"[/.]", path)[0] for path in files if path != _SCRIPT})
        settings = {"modules": packages, "script": _SCRIPT, "name": name}
        with explained(f"loading {script}"):
            hold_in_ram(repl, files)
            repl.evaluate("0", _RUNNER % (settings | {"mark": output.mark.decode()}))
        try:
            repl.start("run()")
            while not output.ended:
                output.pass_on()
        except LinkError:
            raise
        except BaseException as cause:
            if isinstance(cause, Exception):  # then `write` raised it
                output.write = lambda _: None
            _stop(device, repl, output)
            raise
        ending = repl.evaluate("globals().get('ending',0)")
        if ending is None:
            raise LinkError(f"the line damaged the command that starts {script}; try again")
        if not isinstance(ending, tuple):
            raise LinkError(f"the device was reset while {script} ran; {RESET_ADVICE}")
        status, complaint = ending
        _finish(device, repl, cleanly=not complaint)
    if complaint:
        raise ScriptError(_in_users_terms(complaint, script, name))
    return int(status)
