"""Finds, identifies and installs the firmware package on a board, touching nothing else."""

import base64
import hashlib
import posixpath
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import PurePosixPath

from ..compiler.builds import Files
from ..compiler.package import build_package, version
from ..compiler.platforms import Platform
from ..errors import DeviceError
from .repl import Repl

_CHUNK = 768

_LOCATE = """import os,sys
def there(p):
 try:return os.stat(p) and 1
 except OSError:return 0
def has(p):
 if p!='.frozen':return there((p or '.')+'/adaptfir')
 s=sys.path[:];sys.path[:]=[p]
 try:return __import__('adaptfir').__version__
 except ImportError:return 0
 finally:sys.path[:]=s;sys.modules.pop('adaptfir',0)"""

_DIGEST = """import os,hashlib,binascii
def code(r,s=''):
 n=[]
 for e in os.ilistdir(r+'/'+s):
  if e[1]==0x4000:n+=code(r,s+e[0]+'/') if e[0][0]!='.' else []
  elif e[0].split('.')[-1] in('py','mpy','new'):n.append(s+e[0])
 return sorted(n)
def digest(r,names):
 h=hashlib.sha256()
 for n in names:
  h.update(n.encode())
  with open(r+'/'+n,'rb') as f:
   while 1:
    b=f.read(512)
    if not b:break
    h.update(b)
 return binascii.hexlify(h.digest()[:8])"""


def _digest(files: Files) -> bytes:
    content = b"".join(name.encode() + files[name] for name in sorted(files))
    return hashlib.sha256(content).hexdigest()[:16].encode()


@dataclass(frozen=True)
class _Place:
    entry: str  # of sys.path
    found: int | str  # whether the package is there; its version if it is frozen

    @property
    def folder(self) -> str:
        return posixpath.join(self.entry or ".", "adaptfir")


class Installer:
    def __init__(self, repl: Repl, platform: Platform) -> None:
        self._repl = repl
        self._platform = platform
        self._places = [
            _Place(*place) for place in repl.evaluate("[(p,has(p))for p in sys.path]", _LOCATE)
        ]
        repl.evaluate("0", _DIGEST)

    @property
    def present(self) -> bool:
        return any(place.found for place in self._places)

    def installed_build(self) -> str | None:
        """The build that the board would import, if it is this release's, whole and unchanged."""
        place = next(place for place in self._places if place.found)
        if place.entry == ".frozen":
            return "source" if place.found == version() else None
        found = self._repl.evaluate(f"digest({place.folder!r},code({place.folder!r}))")
        packages = (
            (build, build_package(build, self._platform)) for build in self._platform.builds()
        )
        return next((build for build, files in packages if _digest(files) == found), None)

    def install(self, build: str, progress: Callable[[int, int], object]) -> str:
        """Returns the folder. Files that are right are kept, so a second run mends the first."""
        folder = self._destination().folder
        files = build_package(build, self._platform)
        run = self._repl.evaluate
        wanted = {parent for name in files for parent in PurePosixPath(folder, name).parents}
        for path in sorted(map(str, wanted - {PurePosixPath("/"), PurePosixPath(".")})):
            run(f"there({path!r}) or os.mkdir({path!r})")
        present = run(f"{{n:digest({folder!r},[n])for n in code({folder!r})}}")
        for name in set(present) - set(files):  # a .py would shadow the .mpy beside it
            run(f"there({folder + '/' + name!r}) and os.remove({folder + '/' + name!r})")
        total = sum(map(len, files.values()))
        for name, content in files.items():
            if present.get(name) == _digest({name: content}):
                progress(len(content), total)
            else:
                self._write(f"{folder}/{name}", content, lambda count: progress(count, total))
        if run(f"digest({folder!r},code({folder!r}))") != _digest(files):
            raise DeviceError(
                f"the files in {folder} did not verify; is the board's file system full?"
            )
        return folder

    def _destination(self) -> _Place:
        writable = [
            p
            for p in self._places
            if p.entry not in ("", ".frozen") and not p.entry.startswith("/rom")
        ]
        libraries = [p for p in writable if posixpath.basename(p.entry.rstrip("/")) == "lib"]
        if not writable:
            raise DeviceError("the device has no folder on sys.path to install into")
        destination = (libraries or writable)[0]
        for place in self._places[: self._places.index(destination)]:
            if place.found:
                where = (
                    "frozen into its MicroPython"
                    if place.entry == ".frozen"
                    else f"in {place.folder}"
                )
                raise DeviceError(
                    f"the device has another adaptfir {where}, which would be imported first;"
                    " remove it"
                )
        if not libraries and self._repl.evaluate(f"there({destination.folder + '/__init__.py'!r})"):
            raise DeviceError(
                f"{destination.folder} may be somebody's source; move it to install there"
            )
        return destination

    def _write(self, path: str, content: bytes, progress: Callable[[int], object]) -> None:
        run = self._repl.evaluate
        scratch = repr(path + ".new")
        run("0", f"f=open({scratch},'wb')")
        for at in range(0, len(content), _CHUNK):
            chunk = content[at : at + _CHUNK]
            run(f"f.tell()!={at} or f.write(binascii.a2b_base64({base64.b64encode(chunk)!r}))")
            progress(len(chunk))
        run(f"there({scratch}) and os.rename({scratch},{path!r})", "f.close()")
