"""JUnit XML, for users' CI."""

from pathlib import Path
from xml.etree import ElementTree

from ..files import replacing
from ..judge.selfcheck import Result


def write_junit(
    path: Path, results: list[Result], identity: dict[str, str], error: str = ""
) -> None:
    """An `error` marks a run that the device or the link cut short."""
    counts = {
        "tests": len(results) + bool(error),
        "failures": sum(bool(r.faults) for r in results),
        "errors": int(bool(error)),
    }
    suite = ElementTree.Element(
        "testsuite", {key: str(count) for key, count in counts.items()}, name="adaptfir check"
    )
    properties = ElementTree.SubElement(suite, "properties")
    for name, value in identity.items():
        ElementTree.SubElement(properties, "property", name=name, value=value)
    for result in results:
        case = ElementTree.SubElement(
            suite, "testcase", classname="adaptfir", name=result.name, time=f"{result.seconds:.3f}"
        )
        if result.faults:
            ElementTree.SubElement(case, "failure", message=result.faults[0]).text = "\n".join(
                result.faults
            )
    if error:
        case = ElementTree.SubElement(
            suite, "testcase", classname="adaptfir", name="the device answers"
        )
        ElementTree.SubElement(
            case, "error", message="".join(c for c in error if c.isprintable() or c == "\n")
        )
    root = ElementTree.Element("testsuites")
    root.append(suite)
    with replacing(path) as scratch:
        ElementTree.ElementTree(root).write(scratch, encoding="utf-8", xml_declaration=True)
