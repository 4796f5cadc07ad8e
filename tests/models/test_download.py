"""Fetching a checkpoint, from a stand-in for the hub on the loopback interface."""

import hashlib
import os
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import safetensors.torch
from huggingface_hub import constants

from streamdef.errors import StreamdefError
from streamdef.models import weights
from streamdef.models.hardware import CPU
from streamdef.models.tdt import PARAKEET_TDT
from tests.models.small import SMALL, checkpoint

CHUNK = constants.DOWNLOAD_CHUNK_SIZE
CONTENT = bytes(range(251)) * (3 * CHUNK // 251)
SHA256 = hashlib.sha256(CONTENT).hexdigest()


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.send_response(200)
        self.send_header("Content-Length", len(self.server.content))
        self.send_header("X-Repo-Commit", "0")
        self.send_header("ETag", SHA256)
        self.end_headers()

    def do_GET(self):
        if "/resolve/" not in self.path:
            self.send_error(404)
            return
        hub, start = self.server, int(self.headers.get("Range", "0").strip("bytes=-"))
        hub.starts.append(start)
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", len(hub.content) - start)
        self.end_headers()
        with suppress(OSError):
            self.wfile.write(hub.content[start : 2 * CHUNK])
            hub.goes_on.wait()
            self.wfile.write(hub.content[max(start, 2 * CHUNK) :])

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.content, server.starts, server.goes_on = CONTENT, [], threading.Event()
        server.goes_on.set()
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        endpoint = f"http://127.0.0.1:{server.server_port}"
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, endpoint)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", endpoint)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        for name, value in {"HF_ENDPOINT": endpoint, "HF_HUB_CACHE": tmp_path, "HF_HUB_OFFLINE": 0}.items():
            monkeypatch.setenv(name, str(value))
        monkeypatch.setenv("STREAMDEF_CACHE", str(tmp_path / "converted"))
        yield server
        server.goes_on.set()
        server.shutdown()


def stored_bytes(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def test_a_download_that_is_killed_goes_on_where_it_stopped_and_leaves_nothing_else(hub, tmp_path):
    hub.goes_on.clear()
    code = (
        f"from streamdef.models import tdt, weights as w; w.fetch(tdt.PARAKEET_TDT, w.CHECKPOINT, {SHA256!r})"
    )
    with subprocess.Popen([sys.executable, "-c", code], stderr=subprocess.DEVNULL) as process:
        while stored_bytes(tmp_path) < CHUNK:
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.02)
        process.terminate()
    kept = stored_bytes(tmp_path)
    hub.goes_on.set()
    for _ in range(2):
        assert Path(weights.fetch(PARAKEET_TDT, weights.CHECKPOINT, SHA256)).read_bytes() == CONTENT
    assert (hub.starts, stored_bytes(tmp_path)) == ([0, kept], len(CONTENT))


def test_a_download_that_arrives_damaged_is_not_kept(hub, tmp_path):
    hub.content = CONTENT[::-1]
    with pytest.raises(StreamdefError, match="arrived damaged"):
        weights.fetch(SMALL, weights.CHECKPOINT, SHA256)
    assert stored_bytes(tmp_path) == 0


def test_a_damaged_checkpoint_of_the_right_size_is_neither_loaded_nor_converted(hub, tmp_path):
    hub.content = safetensors.torch.save(checkpoint())
    spec = replace(SMALL, checkpoint_sha256=hashlib.sha256(hub.content).hexdigest())
    path = Path(weights.fetch(spec, weights.CHECKPOINT, spec.checkpoint_sha256))
    path.write_bytes(hub.content[:-4000] + bytes(4000))
    for precision in ("int8", "float32"):
        with pytest.raises(StreamdefError, match="is damaged: delete it"):
            weights._encoder(spec, CPU, precision)
    assert stored_bytes(tmp_path / "converted") == 0
    path.unlink()
    weights._encoder(spec, CPU, "int8")
    path.write_bytes(b"a start from the converted weights does not read this")
    assert weights._encoder(spec, CPU, "int8").precision == "int8"


def test_offline_mode_is_named_as_the_cause(hub, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(StreamdefError, match="HF_HUB_OFFLINE"):
        weights.fetch(SMALL, weights.CHECKPOINT, SHA256)


def test_a_download_goes_to_a_socks_proxy(hub, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("ALL_PROXY", f"socks5://127.0.0.1:{proxy.getsockname()[1]}")
        code = "from streamdef.models import tdt, weights as w; w.fetch(tdt.PARAKEET_TDT, w.CHECKPOINT, '')"
        with subprocess.Popen([sys.executable, "-c", code], stderr=subprocess.DEVNULL) as process:
            try:
                proxy.settimeout(120)
                with proxy.accept()[0] as client:
                    assert client.recv(1) == b"\x05"
            finally:
                process.kill()
