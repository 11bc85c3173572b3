"""Finds, identifies and installs the firmware package on a board, touching nothing else."""

import hashlib
import posixpath
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import PurePosixPath

from ..compiler.builds import Files
from ..compiler.package import build_package, version
from ..compiler.platforms import Platform
from ..compiler.precompiled import StaleCodeError
from ..errors import DeviceError
from .repl import Repl
from .upload import Uploader, explained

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
 for e in os.ilistdir((r+'/'+s)[:-1]):
  if e[0][0]=='.':continue
  if e[1]==0x4000:n+=code(r,s+e[0]+'/')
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
 return binascii.hexlify(h.digest()[:8])
def room(r):
 try:v=os.statvfs(r)
 except(OSError,AttributeError):return -1
 return v[1]*v[4] if v[2] else -1"""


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
        """The build that the board would import, if it is this release's, whole and unchanged.

        mip removes nothing, so files that no import would reach are let be.
        """
        place = next(place for place in self._places if place.found)
        if place.entry == ".frozen":
            return "source" if place.found == version() else None
        run, folder = self._repl.evaluate, place.folder
        with explained(f"reading {folder}"):
            present = set(run(f"code({folder!r})"))
            for build in self._platform.builds():
                try:
                    files = build_package(build, self._platform)
                except StaleCodeError:  # it may have another build of the edited firmware
                    continue
                others = present - set(files)
                hidden = any(name.removesuffix(".py") + ".mpy" in files for name in others)
                if set(files) <= present and not hidden:
                    names = f"[n for n in code({folder!r})if n not in{sorted(others)}]"
                    if run(f"digest({folder!r},{names})") == _digest(files):
                        return build
        return None

    def install(self, build: str, progress: Callable[[int, int], object]) -> str:
        """Returns the folder. Files that are right are kept, so a second run mends the first."""
        folder = self._destination().folder
        files = build_package(build, self._platform)
        with explained(f"installing into {folder}"):
            self._check_room(folder, build, files)
            self._write(folder, files, progress)
        return folder

    def _check_room(self, folder: str, build: str, files: Files) -> None:
        """Only what surely cannot fit is refused: file systems round up in their own ways."""
        paths = [folder, *map(str, PurePosixPath(folder).parents)]
        nearest, free = self._repl.evaluate(f"[(p,room(p))for p in {paths} if there(p)][0]")
        needed = sum(map(len, files.values()))
        if nearest != folder and 0 <= free < needed:
            raise DeviceError(
                f"the {build} build needs over {needed // 1000} kB, and {nearest} on the device has"
                f" {free // 1000} kB free"
            )

    def _write(self, folder: str, files: Files, progress: Callable[[int, int], object]) -> None:
        run = self._repl.evaluate
        wanted = {parent for name in files for parent in PurePosixPath(folder, name).parents}
        for path in sorted(map(str, wanted - {PurePosixPath("/"), PurePosixPath(".")})):
            run(f"there({path!r}) or os.mkdir({path!r})")
        present = {}
        for name in run(f"code({folder!r})"):
            path = f"{folder}/{name}"
            if name in files:
                present[name] = run(f"digest({folder!r},[{name!r}])")
            else:  # a .py would shadow the .mpy beside it
                run(f"there({path!r}) and os.remove({path!r})")
        changed = {name for name in files if present.get(name) != _digest({name: files[name]})}
        if changed:
            self._replace(folder, files, changed, progress)
        if run(f"digest({folder!r},code({folder!r}))") != _digest(files):
            raise DeviceError(
                f"the files in {folder} did not verify; is the board's file system full?"
            )

    def _replace(
        self, folder: str, files: Files, names: set[str], progress: Callable[[int, int], object]
    ) -> None:
        """`__init__` goes first and comes back last, so main.py never runs half a package."""
        run, uploader = self._repl.evaluate, Uploader(self._repl)
        entry = next(name for name in files if name.startswith("__init__."))
        total = sum(len(files[name]) for name in names | {entry})
        path, scratch = f"{folder}/{entry}", f"{folder}/{entry}.new"
        run(f"there({path!r}) and os.remove({path!r})")
        places = {name: f"{folder}/{name}" for name in sorted(names - {entry})} | {entry: scratch}
        for name, place in places.items():
            uploader.send(files[name], f"open({place!r},'wb')", lambda done: progress(done, total))
            run("f.close()")
        run(f"there({scratch!r}) and os.rename({scratch!r},{path!r})")

    def _destination(self) -> _Place:
        writable = [
            p
            for p in self._places
            if p.entry not in ("", ".frozen") and not p.entry.startswith("/rom")
        ]
        libraries = [p for p in writable if posixpath.basename(p.entry.rstrip("/")) == "lib"]
        if not writable:
            raise DeviceError("the device has no folder on sys.path to install into")
        # A copy in /flash/lib is replaced, not hidden behind one on a card that may be taken out.
        destination = ([p for p in libraries if p.found] or libraries or writable)[0]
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
