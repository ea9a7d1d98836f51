"""Counts the test cases of one `bazel test`, from its --build_event_json_file."""

import json
import sys
from pathlib import Path
from urllib.parse import unquote, urlparse
from xml.etree import ElementTree


def count(result: dict) -> tuple[int, int]:
    """The cases of one test program that passed and failed. A crash is a failure of its own."""
    passed = failed = 0
    for output in result.get("testActionOutput", []):
        if output["name"] == "test.xml":
            for case in ElementTree.parse(unquote(urlparse(output["uri"]).path)).iter("testcase"):
                if case.find("failure") is not None or case.find("error") is not None:
                    failed += 1
                elif case.find("skipped") is None and case.get("status") != "notrun":
                    passed += 1
    return passed, max(failed, result.get("status") != "PASSED")


events = map(json.loads, Path(sys.argv[1]).read_text().splitlines())
counts = [count(event["testResult"]) for event in events if "testResult" in event]
print(f"{sum(passed for passed, _ in counts)} passed, {sum(failed for _, failed in counts)} failed")
