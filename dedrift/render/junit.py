"""A verdict as JUnit XML: drift is a failure, and inconclusive an error."""

from xml.etree.ElementTree import Element, SubElement, tostring

from dedrift.render import wording
from dedrift.text import printable
from dedrift.verdict.result import CheckResult

JunitCase = tuple[str, str | None, list[str]]
"""A test case's name, its outcome unless it passed, and its message line by line."""


def junit_xml(result: CheckResult) -> str:
    cases: list[JunitCase] = [
        (
            incident.id,
            "failure" if incident.state == "open" else "skipped",
            [wording.headline(incident), *wording.changes(incident.telling)[1:]],
        )
        for incident in result.incidents
        if incident.active
    ]
    cases += [(reason.kind, "error", [str(reason)]) for reason in result.reasons]
    return xml(cases or [("behaviour", None, [])])


def xml(cases: list[JunitCase]) -> str:
    outcomes = [outcome for _, outcome, _ in cases]
    root = Element("testsuites")
    suite = SubElement(root, "testsuite", name="dedrift", tests=str(len(cases)))
    for attribute, outcome in (
        ("failures", "failure"),
        ("errors", "error"),
        ("skipped", "skipped"),
    ):
        suite.set(attribute, str(outcomes.count(outcome)))
    for name, ending, lines in cases:
        case = SubElement(suite, "testcase", classname="dedrift", name=name)
        if ending:
            detail = SubElement(case, ending, message=printable(lines[0]))
            detail.text = "\n".join(map(printable, lines))
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'
