"""What every integration test shares. Run them with tools/test_integrations."""

import socket

import pytest

_outcomes = {"passed": 0, "failed": 0}


def pytest_configure(config):
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        raise pytest.UsageError("These tests must see no network but loopback. Run them with tools/test_integrations.")


def pytest_terminal_summary(terminalreporter):
    stats = terminalreporter.stats
    for report in stats.get("skipped", []):
        terminalreporter.write_line(f"NOT RUN: {report.nodeid}: {report.longrepr[2]}")
    _outcomes["passed"] = len(stats.get("passed", []))
    _outcomes["failed"] = len(stats.get("failed", [])) + len(stats.get("error", []))


def pytest_unconfigure(config):
    print("{passed} passed, {failed} failed".format(**_outcomes))
