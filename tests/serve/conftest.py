import pytest

from streamdef.checks.guard import Probes
from tests.serve.clients import Running
from tests.support import weighed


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
    def weigh(self, segment, guard):
        return weighed(9.0 if "five" in map(str.lower, guard.text) else 0.0)

    monkeypatch.setattr(Probes, "weigh", weigh)
