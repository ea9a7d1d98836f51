"""These tests run where TensorFlow is not installed, with headrace standing in: tools/test_integrations --stand-in."""

import importlib.metadata
import os
import socket

import pytest

import headrace

os.environ.setdefault("KERAS_BACKEND", "jax")
headrace.stand_in()


def pytest_configure(config):
    installed = [each.name for each in importlib.metadata.distributions() if each.name.startswith("tensorflow")]
    if installed or [name for _, name in socket.if_nameindex()] != ["lo"]:
        raise pytest.UsageError("Run these tests with tools/test_integrations --stand-in.")
