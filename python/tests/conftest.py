"""Every library talks to the mock of test/guard on loopback, and to nothing else."""

import atexit
import json
import os
import random
import socket
import subprocess
import time
import urllib.request
import uuid
from pathlib import Path

import pytest
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

import burnline

ROOT = Path(__file__).parents[2]
QUESTION = {"model": "gpt-4o", "messages": [{"role": "user", "content": "Where is order 7?"}]}

for name in [
    name for name in os.environ if name.startswith(("OTEL_", "BURNLINE_")) or "PROXY" in name.upper()
]:
    del os.environ[name]
os.environ.update(
    DO_NOT_TRACK="1",
    OPENAI_AGENTS_DISABLE_TRACING="1",
    LANGSMITH_TRACING="false",
    LANGCHAIN_TRACING_V2="false",
    PYDANTIC_AI_NO_BANNER="1",
    NO_GCE_CHECK="true",
    OPENAI_API_KEY="mock",
    ANTHROPIC_API_KEY="mock",
)


def eventually(check, timeout=60):
    deadline = time.monotonic() + timeout
    while not check():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def free_port():
    """A port that no other test is given, by the rule of scripts/free-port.mjs."""
    for port in random.sample(range(20_000, 32_768), 100):
        claim = socket.socket(type=socket.SOCK_DGRAM)
        try:
            claim.bind(("127.0.0.1", port))
            socket.create_server(("127.0.0.1", port)).close()
        except OSError:
            claim.close()
        else:
            atexit.register(claim.close)
            return port
    raise RuntimeError("No port is free.")


class Account:
    def __init__(self, url):
        self.url = f"{url}/{uuid.uuid4()}"

    def script(self, **settings):
        with urllib.request.urlopen(f"{self.url}/script", json.dumps(settings).encode()) as response:
            return json.load(response)

    @property
    def calls(self):
        return self.script()["calls"]

    @property
    def service(self):
        return self.script()["service"]

    @property
    def actions(self):
        return [row["action"] for row in self.service]


@pytest.fixture(scope="session")
def mock_url():
    command = ["node", ROOT / "test/guard/mock.mjs"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        yield server.stdout.readline().strip()
        server.kill()


@pytest.fixture(autouse=True)
def mock(mock_url, monkeypatch):
    account = Account(mock_url)
    monkeypatch.setenv("OPENAI_BASE_URL", f"{account.url}/v1")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", account.url)
    return account


@pytest.fixture
def warnings():
    return []


@pytest.fixture
def spans():
    return InMemorySpanExporter()


@pytest.fixture
def provider(spans):
    provider = TracerProvider(resource=Resource({"service.name": "shop", "deployment.environment": "test"}))
    provider.add_span_processor(SimpleSpanProcessor(spans))
    return provider


@pytest.fixture
def start(provider, warnings):
    guards = []

    def start(**options):
        defaults = {"tracer_provider": provider, "on_warning": warnings.append, "connect_timeout_s": 60}
        guards.append(burnline.Guard(**defaults | options))
        return guards[-1]

    yield start
    for guard in guards:
        guard.close()


def asker(guard, client=None):
    """Gives a function that makes one call of $0.055 with the OpenAI SDK."""
    import openai

    client = client or openai.OpenAI(http_client=guard.http_client())
    return lambda **more: client.chat.completions.create(**{**QUESTION, "max_tokens": 8000, **more})


def async_asker(guard):
    import openai

    return asker(guard, openai.AsyncOpenAI(http_client=guard.async_http_client()))


def stop_of(guard, work, **options):
    """Runs a task that must be stopped, and gives the stop."""
    with (
        pytest.raises(burnline.GuardStop) as raised,
        guard.task("support", customer="acme", **options) as task,
    ):
        work(task)
    assert isinstance(raised.value, Exception)
    return raised.value


def repeat(work):
    """A runaway, which swallows errors as retry loops do. Its end only keeps a failing test from hanging."""

    def loop(_task):
        for _ in range(100):
            try:
                work()
            except Exception:
                continue

    return loop
