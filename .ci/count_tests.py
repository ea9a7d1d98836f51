"""Counts the test cases in the --build_event_json_file of a `bazel test`, or with --junit in one report."""

import json
import sys
from pathlib import Path
from urllib.parse import unquote, urlparse
from xml.etree import ElementTree


def count_report(path: str) -> tuple[int, int]:
    passed = failed = 0
    for case in ElementTree.parse(path).iter("testcase"):
        if case.find("failure") is not None or case.find("error") is not None:
            failed += 1
        elif case.find("skipped") is None and case.get("status") != "notrun":
            passed += 1
    return passed, failed


def total(counts: list[tuple[int, int]]) -> tuple[int, int]:
    return sum(passed for passed, _ in counts), sum(failed for _, failed in counts)


def count_program(result: dict) -> tuple[int, int]:
    """The cases of one test program that passed and failed. A crash is a failure of its own."""
    reports = [output["uri"] for output in result.get("testActionOutput", []) if output["name"] == "test.xml"]
    passed, failed = total([count_report(unquote(urlparse(uri).path)) for uri in reports])
    return passed, max(failed, result.get("status") != "PASSED")


def count_events(path: str) -> tuple[int, int]:
    events = map(json.loads, Path(path).read_text().splitlines())
    return total([count_program(event["testResult"]) for event in events if "testResult" in event])


print("{} passed, {} failed".format(*(count_report if sys.argv[1] == "--junit" else count_events)(sys.argv[-1])))
