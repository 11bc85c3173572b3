# For freezing adaptfir into a MicroPython image: include("path/to/this/manifest.py")
metadata(description="Integer-only adaptive filters")  # noqa: F821
package("adaptfir")  # noqa: F821
