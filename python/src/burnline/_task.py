"""A running task as its own code sees it, and the `with` blocks of tasks, sub-agents and tools."""

import asyncio
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import wraps
from types import TracebackType
from typing import ParamSpec, TypeVar

from opentelemetry import context, trace

from ._admission import Admission, Spawn
from ._allowance import Allowance, Frame, Spent
from ._call import charge, start_call_span
from ._hooks import bind
from ._options import Caps, check_number
from ._prices import Route
from ._rates import Usage
from ._spans import call_attributes
from ._stop import GuardStop, GuardStopError

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

# How long a stopped asyncio task has to finish before it is cancelled.
GRACE = 2
# A task that hit a cap counts as failed. One that the service ended counts as interrupted.
INTERRUPTIONS = {"kill", "stop_spawning", "used_up", "reserved", "stopped"}


class Task:
    def __init__(self, admission: Admission, frame: Frame, own_context: context.Context) -> None:
        self._admission, self._frame, self._context = admission, frame, own_context

    @property
    def spent(self) -> Spent:
        return self._frame.allowance.spent

    @property
    def stop(self) -> GuardStop | None:
        """Why the task was stopped, if it was."""
        return self._frame.allowance.stop

    def check(self) -> None:
        """Raises if the task may make no further model call."""
        self._frame.allowance.check_call()

    def tool(self, name: str) -> "Block":
        """A block that runs a tool in a span of its own, unless the task has been stopped."""
        return _ToolBlock(self._admission, *self._current(), name)

    def subagent(self, agent: str, *, tier: str | None = None, model: str | None = None) -> "Block":
        """A block that runs a sub-agent, which shares the task's caps."""
        return _SubagentBlock(self._admission, *self._current(), Spawn(agent, tier, model))

    def bind(self, work: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
        """Gives a function that runs `work` as part of this task, in whichever thread calls it."""
        return wraps(work)(bind(self._admission.runtime, *self._current(), work))

    def record(
        self, model: str, *, input_tokens: int, output_tokens: int, provider: str | None = None
    ) -> None:
        """Counts a call that no hook can see, such as one through boto3 or gRPC."""
        check_number("input_tokens", input_tokens, most=1e9)
        check_number("output_tokens", output_tokens, most=1e9)
        runtime = self._admission.runtime
        route, usage = Route(model, provider=provider), Usage(input_tokens, output_tokens)
        with runtime.warn.on_fault("A call could not be counted"):
            charge(runtime, self._frame, route, usage, is_estimate=False)
            span = self.bind(start_call_span)(runtime, route)
            span.set_attributes(call_attributes(route, usage))
            span.end()

    def _current(self) -> tuple[Frame, context.Context]:
        """The current frame and context, or the task's own in a callback or thread that has lost them."""
        frame = self._admission.runtime.frame.get()
        if frame and frame.allowance is self._frame.allowance:
            return frame, context.get_current()
        return self._frame, self._context


class Block:
    """For `with` and `async with`. Once its task is stopped it raises the stop, whatever else was raised."""

    def __init__(self, admission: Admission) -> None:
        self._admission, self._runtime = admission, admission.runtime

    def __enter__(self) -> Task:
        raise NotImplementedError

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self._close(error)

    async def __aenter__(self) -> Task:
        await self._runtime.prepare_async()
        return self.__enter__()

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self.__exit__(kind, error, traceback)

    def _open(self, frame: Frame, parent: context.Context, operation: str, name: str) -> Task:
        self._frame, self._outer = frame, self._runtime.frame.get()
        self._span: trace.Span = trace.INVALID_SPAN
        self._runtime.frame.set(frame)
        name_key = "gen_ai.agent.name" if operation == "invoke_agent" else "gen_ai.tool.name"
        attributes = {"gen_ai.operation.name": operation, name_key: name, **frame.allowance.stamps}
        with self._runtime.warn.on_fault("A task got no span"):
            self._span = self._runtime.spans.tracer.start_span(
                f"{operation} {name}", parent, attributes=attributes
            )
        own_context = trace.set_span_in_context(self._span, parent)
        self._token = context.attach(own_context)
        return Task(self._admission, frame, own_context)

    def _leave(self) -> None:
        context.detach(self._token)
        self._runtime.frame.set(self._outer)

    def _close(self, error: BaseException | None, *, is_top: bool = False, is_ours: bool = False) -> None:
        """`is_ours` says that a `CancelledError` is the guard's own doing."""
        self._leave()
        stop = self._frame.allowance.stop
        is_exit = isinstance(error, KeyboardInterrupt | SystemExit | GeneratorExit | asyncio.CancelledError)
        raised = (
            (GuardStopError if is_top else GuardStop)(*stop.args)
            if stop and (is_ours or not is_exit)
            else None
        )
        with self._runtime.warn.on_fault("A task's span could not be ended"):
            if ending := raised or stop or error:
                code = ending.code if isinstance(ending, GuardStop) else None
                self._span.set_status(trace.StatusCode.ERROR)
                # The type alone: a message can quote a prompt.
                self._span.set_attribute("error.type", "GuardStop" if code else type(ending).__name__)
                if code:
                    self._span.set_attribute("burnline.guard.stop", code)
                if is_top and (code in INTERRUPTIONS if code else is_exit):
                    self._span.set_attribute("burnline.task.outcome", "interrupted")
            self._span.end()
        if raised:
            raise raised from error

    def _open_subagent(self, outer: Frame, parent: context.Context, spawn: Spawn) -> Task:
        outer.allowance.raise_if_stopped()
        if refusal := self._admission.refusal(spawn, outer.allowance.keys, is_subagent=True):
            raise refusal
        frame = replace(outer, depth=outer.depth + 1, subagent=spawn.agent)
        outer.allowance.admit_subagent(frame.depth)
        return self._open(frame, parent, "invoke_agent", spawn.agent)


class _ToolBlock(Block):
    def __init__(self, admission: Admission, frame: Frame, parent: context.Context, name: str) -> None:
        super().__init__(admission)
        self._frame, self._parent, self._name = frame, parent, name

    def __enter__(self) -> Task:
        self._frame.allowance.raise_if_stopped()
        return self._open(self._frame, self._parent, "execute_tool", self._name)


class _SubagentBlock(Block):
    def __init__(self, admission: Admission, outer: Frame, parent: context.Context, spawn: Spawn) -> None:
        super().__init__(admission)
        self._start = (outer, parent, spawn)

    def __enter__(self) -> Task:
        return self._open_subagent(*self._start)


class _Canceller:
    """Cancels the asyncio task around a stopped task that does not end by itself."""

    def __init__(self, allowance: Allowance, owner: asyncio.Task[object]) -> None:
        self._owner, self._loop = owner, owner.get_loop()
        self._has_cancelled = self._is_over = False
        duration = allowance.caps.duration_s
        self._timers = [self._loop.call_later(duration, allowance.halt_at_deadline)] if duration else []
        allowance.on_halt = self._on_halt

    def end(self) -> bool:
        """Tells whether the asyncio task was cancelled by the guard alone."""
        self._is_over = True
        for timer in self._timers:
            timer.cancel()
        if self._has_cancelled and sys.version_info >= (3, 11):
            return self._owner.uncancel() == 0
        return self._has_cancelled

    def _on_halt(self) -> None:
        # The loop may be closed.
        with suppress(RuntimeError):
            self._loop.call_soon_threadsafe(self._loop.call_later, GRACE, self._cancel)

    def _cancel(self) -> None:
        self._has_cancelled = not self._is_over and self._owner.cancel()


class TaskBlock(Block):
    def __init__(self, admission: Admission, spawn: Spawn, caps: Caps, stamps: dict[str, str]) -> None:
        super().__init__(admission)
        self._spawn, self._caps, self._stamps = spawn, caps, stamps
        self._canceller: _Canceller | None = None
        self._is_top = False

    def __enter__(self) -> Task:
        runtime, spawn = self._runtime, self._spawn
        outer = runtime.frame.get()
        # What an ended task leaves behind may start tasks of its own, unless that task was stopped.
        if outer and (outer.allowance.stop or outer.allowance in runtime.running):
            return self._open_subagent(outer, context.get_current(), spawn)
        runtime.prepare()
        allowance = Allowance(spawn.agent, self._caps, self._stamps, runtime.spans.keys_for(self._stamps))
        # The span gives the trace id. If the task is refused, the span is never ended or exported.
        task = self._open(Frame(allowance), context.get_current(), "invoke_agent", spawn.agent)
        if trace_id := self._span.get_span_context().trace_id:
            allowance.keys["trace_id"] = trace.format_trace_id(trace_id)
        # It is added before the check, so that a kill which comes between the two is not missed.
        runtime.running.add(allowance)
        with suppress(RuntimeError):
            owner = asyncio.current_task()
            self._canceller = _Canceller(allowance, owner) if owner else None
        if refusal := self._admission.refusal(spawn, allowance.keys, is_subagent=False):
            self._release()
            self._leave()
            raise refusal
        self._is_top = True
        return task

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if not self._is_top:
            return self._close(error)
        if self._caps.cost_usd and not (self._runtime.has_hook or self._frame.allowance.has_calls):
            self._runtime.warn(
                "The guard sees no model calls, so no cap holds them. Call guard.instrument()."
            )
        try:
            return self._close(error, is_top=True, is_ours=self._release())
        finally:
            self._frame.allowance.end()

    def _release(self) -> bool:
        self._runtime.running.discard(self._frame.allowance)
        return self._canceller is not None and self._canceller.end()
