import pytest

from streamdef.checks.guard import Probes
from streamdef.decoding.words import join
from streamdef.defense.detector import Evidence
from tests.serve.clients import Running


@pytest.fixture
def start():
    servers = []

    def start(*arguments, **options):
        servers.append(Running(*arguments, **options))
        return servers[-1]

    yield start
    for server in servers:
        server.close()


@pytest.fixture
def serve(tone_reader, start):
    """With the toy models."""
    return start


@pytest.fixture
def five_is_suspect(monkeypatch):
    def weigh(self, detector, segment, hypothesis):
        return Evidence(9.0 if "five" in join(hypothesis.context) else 0.0, 0.0, 1.0, "")

    monkeypatch.setattr(Probes, "weigh", weigh)
