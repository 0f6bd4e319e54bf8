import pytest

from dedrift.agents import runner
from tests.chat_server import chat_server


@pytest.fixture(autouse=True)
def short_backoff(monkeypatch):
    monkeypatch.setattr(runner, "_FIRST_BACKOFF_SECONDS", 0.001)


@pytest.fixture
def service(dedrift):
    with chat_server() as server:
        yield server
