"""Every test has a home and a working folder of its own, and none of the developer's settings."""

import os

import pytest


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    for name in list(os.environ):
        if name.startswith(("HOOKSTEAD_", "OPENAI_", "ANTHROPIC_")) and "_TEST_" not in name:
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOOKSTEAD_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("HOOKSTEAD_SYSTEM_CONFIG", str(tmp_path / "system" / "config.toml"))
    return tmp_path / "home"


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    folder = tmp_path / "project"
    folder.mkdir(exist_ok=True)
    monkeypatch.chdir(folder)
    return folder
