"""What the tasks, calls and hooks of one guard share."""

import asyncio
from collections import OrderedDict
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar
from dataclasses import replace
from typing import TypeVar

from opentelemetry.trace import TracerProvider

from ._allowance import Allowance, Frame
from ._feed import Feed
from ._fork import reset_after_fork
from ._json import Json, text_at
from ._options import Caps
from ._prices import Prices
from ._request import ModelRequest
from ._reservations import Reservations
from ._service import Service, describe
from ._spans import Spans
from ._warner import Warner

Result = TypeVar("Result")

PRICES_TIMEOUT = 20
THREADS = 32
REMEMBERED_TURNS = 10_000


class Runtime:
    def __init__(
        self,
        own_prices: Json,
        provider: TracerProvider | None,
        dimensions: Mapping[str, str],
        warn: Warner,
    ) -> None:
        self.warn = warn
        # One for each guard, so that two in one process do not see each other's tasks.
        self.frame: ContextVar[Frame | None] = ContextVar("burnline.frame", default=None)
        self.spans = Spans(provider, dimensions, self.frame.get, warn)
        self.prices = Prices(own_prices)
        self.running: set[Allowance] = set()
        self.service: Service | None = None
        self.feed: Feed | None = None
        self.reservations: Reservations | None = None
        self.has_hook = False
        self.without_usage_option: set[str] = set()
        """The servers that refuse `stream_options`."""
        self._own_prices = own_prices
        self._prices_version: str | None = None
        self._turns: OrderedDict[str, int] = OrderedDict()
        self.after_fork()
        reset_after_fork(self)

    def after_fork(self) -> None:
        self._threads = ThreadPoolExecutor(THREADS, "burnline")
        for allowance in self.running:
            allowance.after_fork()

    def in_thread(self, work: Callable[[], Result]) -> Future[Result]:
        """Uses the guard's own pool, since the agent's tools may occupy all of the event loop's threads."""
        try:
            return self._threads.submit(work)
        except RuntimeError:
            # The interpreter is shutting down, or can start no more threads.
            done: Future[Result] = Future()
            done.set_result(work())
            return done

    def prepare(self) -> None:
        """It may block for the service's first answer."""
        with self.warn.on_fault("The guard could not start"):
            if not self.spans.attach() and self.service:
                self.warn("No spans leave this process, so reports miss it. Call guard.export_spans().")
            self.spans.flush_at_worker_exit()
            if self.feed:
                self.feed.wait_until_ready()

    async def prepare_async(self) -> None:
        if self.feed and not self.feed.is_ready:
            await asyncio.wrap_future(self.in_thread(self.prepare))
        self.prepare()

    def frame_of_call(self) -> Frame:
        """A call outside any task has no caps, and still draws on the budgets of its process."""
        if frame := self.frame.get():
            return frame
        if self.running:
            self.warn(
                "A model call was made outside any task while one was running, so no cap holds it. "
                "If it belongs to that task, run it through task.bind(), or call guard.instrument()."
            )
        keys = self.spans.keys_for({})
        allowance = Allowance(keys.get("agent", "this process"), Caps(), {}, keys)
        return Frame(allowance, refusal_status=402, is_running=False)

    def obey_kills(self) -> None:
        for allowance in self.running.copy():
            self.obey_kill(allowance)

    def obey_kill(self, allowance: Allowance) -> None:
        verdict = self.feed and self.feed.look_up(allowance.keys)
        if verdict and verdict.action == "kill":
            allowance.halt("kill", verdict.reason)

    def update_prices(self, version: str) -> None:
        if not self.service or version == self._prices_version:
            return
        held = self.prices.catalogue
        try:
            status, served = self.service.ask(f"/v1/prices?known={held.id}", None, PRICES_TIMEOUT)
            if status != 200:
                raise ValueError(f"it answered {status}")
            self.prices, self._prices_version = Prices(self._own_prices, served, held), served["version"]
        except Exception as error:
            self.warn(
                f"The service's prices could not be read, so caps go by the last ones: {describe(error)}"
            )

    def remember_turn(self, response_id: str, tokens: int) -> None:
        self._turns[response_id] = tokens
        if len(self._turns) > REMEMBERED_TURNS:
            self._turns.popitem(last=False)

    def with_earlier_turns(self, request: ModelRequest) -> ModelRequest:
        """A request that continues a response is billed for its tokens, which are not in the body."""
        earlier = self._turns.get(text_at(request.body, "previous_response_id") or "", 0)
        return replace(request, other_tokens=request.other_tokens + earlier)
