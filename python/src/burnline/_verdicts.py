from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from ._json import Json
from ._stop import StopCode

MAX_REASONS = 20
STRONGEST_FIRST: tuple[StopCode, ...] = ("kill", "stop_spawning")


@dataclass(frozen=True)
class Verdict:
    action: StopCode
    reason: str
    is_trial: bool
    """A breaker is trying tasks that have begun, so their sub-agents may start."""


class VerdictTable:
    """The verdicts in force. One thread applies changes while any other looks up."""

    def __init__(self, verdicts: Iterable[Json] = ()) -> None:
        self._by_names: dict[tuple[str, ...], dict[tuple[str | None, ...], Json]] = {}
        for verdict in verdicts:
            self.apply(verdict)

    def apply(self, verdict: Json) -> None:
        names = tuple(sorted(verdict["scope"]))
        values = tuple(verdict["scope"][name] for name in names)
        rows = self._by_names.setdefault(names, {})
        if verdict["action"] == "none":
            rows.pop(values, None)
        else:
            rows[values] = verdict

    def look_up(self, keys: Mapping[str, str]) -> Verdict | None:
        """The strongest verdict whose own keys all match."""
        # Tasks that name no run are one run if they share a task id.
        if "run" not in keys and "task_id" in keys:
            keys = {**keys, "run": keys["task_id"]}
        found = [rows.get(tuple(map(keys.get, names))) for names, rows in self._by_names.copy().items()]
        if "environment" in keys:
            found = [verdict and verdict.get("with_environment", verdict) for verdict in found]
        for action in STRONGEST_FIRST:
            if winners := [verdict for verdict in found if verdict and verdict["action"] == action]:
                reasons = sorted({reason for verdict in winners for reason in verdict["reasons"]})
                return Verdict(action, " ".join(reasons[:MAX_REASONS]), all(v.get("trial") for v in winners))
        return None
