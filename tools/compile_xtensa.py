"""Compiles the firmware's kernels for Xtensa into the file that the package carries.

Run it after a kernel or the compiler changes. It needs Debian's llvm-22.
"""

import sys

from adaptfir_host import AdaptfirError
from adaptfir_host.compiler import precompiled, xtensa
from adaptfir_host.compiler.package import split
from adaptfir_host.compiler.program import optimised


def current_text() -> str:
    return precompiled.file_text(
        {
            stem: (program, xtensa.to_native(optimised(program), "adaptfir"))
            for stem, program in split("native")[1].items()
        }
    )


if __name__ == "__main__":
    try:
        precompiled.FILE.write_text(current_text())
    except AdaptfirError as error:
        sys.exit(str(error))
    print(f"Wrote {precompiled.FILE}")
