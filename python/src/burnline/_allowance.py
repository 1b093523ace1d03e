import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from ._options import Caps
from ._stop import GuardStop, StopCode


def _plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_usd(usd: float) -> str:
    """Dollars as people read them: $1,204.50, $0.14, $0.0031."""
    decimals = 1 - math.floor(math.log10(usd)) if 0 < usd < 0.0995 else 2
    # A half goes up, as it does in the service.
    return f"${usd * (1 + 1e-12):,.{decimals}f}"


@dataclass(frozen=True)
class Spent:
    """What a task and its sub-agents have used, in the calls that have ended."""

    cost_usd: float = 0
    model_calls: int = 0
    tokens: int = 0
    uncounted_calls: int = 0
    """Calls with no price. They count as $0 toward the cap."""
    estimated_calls: int = 0
    """Calls that broke off or told no usage. They count by the size of what was seen."""


class Allowance:
    """What one task may use. Its sub-agents share it, from any thread."""

    def __init__(self, agent: str, caps: Caps, stamps: dict[str, str], keys: dict[str, str]) -> None:
        self.agent, self.caps = agent, caps
        self.stamps = stamps
        """The attributes that are set on every span of the task."""
        self.keys = keys
        """What verdicts and budgets are matched against."""
        self.spent = Spent()
        self.on_halt: Callable[[], object] | None = None
        self._stop: GuardStop | None = None
        self._deadline = time.monotonic() + (caps.duration_s or math.inf)
        self._in_flight = self._descendants = 0
        self.after_fork()

    def after_fork(self) -> None:
        # Reentrant, since the garbage collector can end an abandoned stream at any point.
        self._lock = threading.RLock()

    @property
    def stop(self) -> GuardStop | None:
        if time.monotonic() >= self._deadline:
            self.halt_at_deadline()
        return self._stop

    @property
    def has_calls(self) -> bool:
        return self.spent.model_calls + self._in_flight > 0

    def raise_if_stopped(self) -> None:
        if stop := self.stop:
            raise GuardStop(stop.code, stop.message)

    def halt(self, code: StopCode, why: str) -> None:
        """Stops the task. If it is stopped already, the first reason is kept."""
        with self._lock:
            if self._stop:
                return
            self._stop = GuardStop(code, f"A task of {self.agent} was stopped: {why.removesuffix('.')}.")
        if on_halt := self.on_halt:
            on_halt()

    def halt_at_deadline(self) -> None:
        self.halt("duration", f"it has run for its cap of {self.caps.duration_s:g} s")

    def end(self) -> None:
        self.on_halt, self._deadline = None, math.inf

    def resume(self) -> None:
        """Forgets a stop. If a cap was its reason, that stops the task again."""
        self._stop = None
        self._check_spend()

    def check_call(self) -> None:
        """Raises if the task may make no further model call. Its last one may still have its tools run."""
        cap = self.caps.model_calls
        if cap and self.spent.model_calls + self._in_flight >= cap:
            self.halt("model_calls", f"it needs more than its cap of {_plural(cap, 'model call')}")
        self.raise_if_stopped()

    def begin_call(self) -> None:
        with self._lock:
            self.check_call()
            self._in_flight += 1

    def end_call(self) -> None:
        with self._lock:
            self._in_flight -= 1

    def draw(self, usd: float | None, tokens: int, *, is_estimate: bool) -> None:
        with self._lock:
            spent = self.spent
            self.spent = replace(
                spent,
                cost_usd=round(spent.cost_usd + (usd or 0), 9),
                model_calls=spent.model_calls + 1,
                tokens=spent.tokens + tokens,
                uncounted_calls=spent.uncounted_calls + (usd is None),
                estimated_calls=spent.estimated_calls + is_estimate,
            )
            self._check_spend()

    def admit_subagent(self, depth: int) -> None:
        caps = self.caps
        with self._lock:
            if caps.depth is not None and depth > caps.depth:
                self.halt("depth", f"it tried to nest sub-agents {depth} deep, and its cap is {caps.depth}")
            if caps.descendants is not None and self._descendants >= caps.descendants:
                why = f"it tried to start more than its cap of {_plural(caps.descendants, 'sub-agent')}"
                self.halt("descendants", why)
            self.raise_if_stopped()
            self._descendants += 1

    def _check_spend(self) -> None:
        caps, spent = self.caps, self.spent
        if caps.cost_usd and spent.cost_usd >= round(caps.cost_usd, 9):
            why = f"it has spent {format_usd(spent.cost_usd)}, and its cap is {format_usd(caps.cost_usd)}"
            self.halt("cost", why)
        elif caps.tokens and spent.tokens >= caps.tokens:
            self.halt("tokens", f"it has used {spent.tokens} tokens, and its cap is {caps.tokens}")


@dataclass(frozen=True)
class Frame:
    """One run of an agent: a task's own, or a sub-agent's."""

    allowance: Allowance
    depth: int = 0
    subagent: str | None = None
    refusal_status: int | None = None
    """With no `guard.task` to catch a stop, a call is refused by a reply with this HTTP status."""
    is_running: bool = True
    """Its work has begun, so a verdict of `stop_spawning` lets it go on."""
    on_call: Callable[[], object] = lambda: None
