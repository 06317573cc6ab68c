"""A real model behind a real OpenAI-compatible server, `transformers serve`."""

import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import httpx
import pytest

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
START_SECONDS = 600  # The first start downloads 270 MB.


@pytest.fixture(scope="session")
def base_url(tmp_path_factory):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [Path(sys.executable).with_name("transformers"), "serve", MODEL]
    command += ["--host=127.0.0.1", f"--port={port}", "--device=cpu", "--dtype=float32"]
    one_thread = {"OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1", "RAYON_NUM_THREADS": "1"}
    log = tmp_path_factory.mktemp("server") / "log"

    with (
        log.open("wb") as output,
        subprocess.Popen(
            command, env=os.environ | one_thread, stdout=output, stderr=subprocess.STDOUT
        ) as server,
    ):
        try:
            wait_until_healthy(server, f"http://127.0.0.1:{port}/health", log)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.terminate()
            try:
                server.wait(20)
            except subprocess.TimeoutExpired:
                server.kill()


def wait_until_healthy(server, url, log):
    deadline = time.monotonic() + START_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        try:
            httpx.get(url, trust_env=False).raise_for_status()
        except httpx.HTTPError:
            time.sleep(0.5)
        else:
            return
    pytest.fail(f"The model server did not start:\n{log.read_text()[-4000:]}")


@pytest.fixture
def model_name():
    return MODEL


@pytest.fixture
def settings(base_url, monkeypatch):
    """The `[plugins.openai]` table: short replies, with no sampling."""
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    return {"base_url": base_url, "max_tokens": 24, "extra_body": {"temperature": 0}}
