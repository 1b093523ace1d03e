"""Guards the model calls that pass through `send` of an httpx or httpx2 client, which is once an attempt."""

import importlib
import json
import sys
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from types import ModuleType
from typing import Any, TypeAlias

from ._call import Call
from ._request import UNREAD_PATH, ModelRequest, api_at, read_request
from ._runtime import Runtime
from ._stop import GuardStop
from ._streams import AsyncStream, SyncStream

# The two libraries have one interface and no common types.
Request: TypeAlias = Any
Response: TypeAlias = Any

LIBRARIES = ("httpx2", "httpx")
# These come before a request has left, so no provider can bill it.
UNSENT = {"ConnectError", "ConnectTimeout", "PoolTimeout", "ProxyError", "UnsupportedProtocol"}
MAX_HOSTS = 1000

# A client of `guard.http_client` is also under `guard.instrument`, and must count once.
_is_guarded: ContextVar[bool] = ContextVar("burnline.is_guarded", default=False)


def installed_libraries() -> Iterator[ModuleType]:
    for name in LIBRARIES:
        with suppress(ImportError):
            yield importlib.import_module(name)


def library_of(kind: type) -> ModuleType:
    return next(
        sys.modules[name] for base in kind.__mro__ if (name := base.__module__.split(".")[0]) in LIBRARIES
    )


def new_client(kind: str) -> Any:
    """Uses the SDK's own HTTP library. Anthropic's choice wins, since OpenAI's SDK accepts either."""
    defaults = (getattr(sys.modules.get(sdk), "DefaultHttpxClient", None) for sdk in ("anthropic", "openai"))
    library = next(map(library_of, filter(None, defaults)), None) or next(installed_libraries(), None)
    if not library:
        raise ImportError("burnline: an HTTP client needs httpx2 or httpx, which a provider's SDK installs")
    limits = library.Limits(max_connections=1000, max_keepalive_connections=100)
    return getattr(library, kind)(follow_redirects=True, limits=limits)


def _is_model_path(runtime: Runtime, request: Request) -> bool:
    if request.method != "POST" or _is_guarded.get():
        return False
    if unread := UNREAD_PATH.search(request.url.path):
        runtime.warn(f"The guard does not read {unread[0]}, so no cap or reservation holds those calls.")
    return api_at(request.url.path) is not None


def _call_of(runtime: Runtime, request: Request) -> Call | None:
    with runtime.warn.on_fault("A request could not be read, so it is not counted"):
        url, api = request.url, api_at(request.url.path)
        if api and (found := read_request(api, url.host, url.path, request.content)):
            return Call(runtime, runtime.frame_of_call(), found)
        if "content-encoding" in request.headers:
            runtime.warn("A request is compressed, so it is not counted.")
    return None


class _Exchange:
    """The steps of one guarded `send` that are the same with and without `await`."""

    def __init__(self, call: Call, request: Request) -> None:
        self.call = call
        self.is_sent = False
        self.hides_usage = False
        self._request, self._asked = request, call.request
        self._library = library_of(type(request))

    def requests(self) -> Iterator[Request]:
        """The request to send, and then the one to send if the server refuses the guard's addition."""
        wanted, runtime, server = self.call.request, self.call.runtime, self._request.url.netloc.decode()
        self.is_sent = True
        # A signature covers the body.
        if self._request.headers.get("authorization", "").startswith("AWS4"):
            wanted = self._asked
        elif wanted.lacks_usage and server not in runtime.without_usage_option:
            self.hides_usage = True
            yield self._with_body(wanted.with_field("stream_options.include_usage", True))
            self.hides_usage = False
        yield self._request if wanted is self._asked else self._with_body(wanted)

    def is_answered(self, response: Response) -> bool:
        refusers = self.call.runtime.without_usage_option
        if response.is_success and self.call.request.lacks_usage and not self.hides_usage:
            if len(refusers) < MAX_HOSTS:
                refusers.add(self._request.url.netloc.decode())
            return True
        return not (self.hides_usage and response.status_code in (400, 422))

    def end(self, response: Response) -> None:
        if response.is_success:
            with self.call.runtime.warn.on_fault("A reply could not be read"):
                self.call.reply.read_whole(response.content)
        self.call.end(
            is_billed=response.is_success, error=None if response.is_success else str(response.status_code)
        )

    def fail(self, error: BaseException) -> None:
        name = type(error).__name__
        self.call.end(is_billed=self.is_sent and name not in UNSENT, error=name)

    def refusal(self, stop: GuardStop) -> Response:
        if self.call.frame.refusal_status is None:
            raise stop
        error = {"type": "burnline_guard", "code": stop.code, "message": stop.message}
        headers = {"x-should-retry": "false"}
        return self._library.Response(
            self.call.frame.refusal_status, headers=headers, json={"error": error}, request=self._request
        )

    def watched(self, response: Response, stream_class: type, base: str) -> Response:
        """The same reply, decoded, with a stream that the guard reads as it passes."""
        stream = _subclass(stream_class, getattr(self._library, base))(self.call, response, self.hides_usage)
        dropped = ("content-encoding", "content-length")
        return self._library.Response(
            response.status_code,
            headers=[row for row in response.headers.raw if row[0].decode().lower() not in dropped],
            stream=stream,
            request=self._request,
            extensions=response.extensions,
            history=response.history,
        )

    def _with_body(self, wanted: ModelRequest) -> Request:
        old = self._request
        headers = [row for row in old.headers.raw if row[0].lower() != b"content-length"]
        content = json.dumps(wanted.body).encode()
        return self._library.Request(
            "POST", old.url, headers=headers, content=content, extensions=old.extensions
        )


@cache
def _subclass(ours: type, theirs: type) -> type:
    return type(ours.__name__, (ours, theirs), {})


def _is_stream(response: Response) -> bool:
    return bool(
        response.is_success and response.headers.get("content-type", "").startswith("text/event-stream")
    )


@contextmanager
def _guarded() -> Iterator[None]:
    token = _is_guarded.set(True)
    try:
        yield
    finally:
        _is_guarded.reset(token)


def send(runtime: Runtime, inner: Callable[..., Response], request: Request, **options: Any) -> Response:
    if not _is_model_path(runtime, request):
        return inner(request, **options)
    runtime.prepare()
    if not (call := _call_of(runtime, request)):
        return inner(request, **options)
    exchange = _Exchange(call, request)
    response = None
    try:
        call.admit()
        call.wait_for_reservation()
        call.start()
        for outgoing in exchange.requests():
            with _guarded():
                response = inner(outgoing, **{**options, "stream": True})
            if exchange.is_answered(response):
                break
            response.close()
        assert response is not None
        if _is_stream(response):
            response = exchange.watched(response, SyncStream, "SyncByteStream")
            if not options.get("stream"):
                response.read()
            return response
        response.read()
        exchange.end(response)
    except BaseException as error:
        exchange.fail(error)
        call.settle()
        if response is not None:
            response.close()
        if isinstance(error, GuardStop):
            return exchange.refusal(error)
        raise
    call.settle()
    return response


async def send_async(
    runtime: Runtime, inner: Callable[..., Awaitable[Response]], request: Request, **options: Any
) -> Response:
    if not _is_model_path(runtime, request):
        return await inner(request, **options)
    await runtime.prepare_async()
    if not (call := _call_of(runtime, request)):
        return await inner(request, **options)
    exchange = _Exchange(call, request)
    response = None
    try:
        call.admit()
        await call.wait_for_reservation_async()
        call.start()
        for outgoing in exchange.requests():
            with _guarded():
                response = await inner(outgoing, **{**options, "stream": True})
            if exchange.is_answered(response):
                break
            await response.aclose()
        assert response is not None
        if _is_stream(response):
            response = exchange.watched(response, AsyncStream, "AsyncByteStream")
            if not options.get("stream"):
                await response.aread()
            return response
        await response.aread()
        exchange.end(response)
    except BaseException as error:
        exchange.fail(error)
        await call.settle_async()
        if response is not None:
            await response.aclose()
        if isinstance(error, GuardStop):
            return exchange.refusal(error)
        raise
    await call.settle_async()
    return response
