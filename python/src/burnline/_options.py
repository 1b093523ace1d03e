"""Options check themselves, since a cap that is ignored would be no cap."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal
from urllib.parse import urlsplit

MAX_SECONDS = 24 * 86_400


def check_number(name: str, value: object, *, least: float = 0, most: float = math.inf) -> None:
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise TypeError(f"burnline: {name} must be a number, and is {value!r}")
    if not (least <= value <= most and math.isfinite(value)):
        bounds = f"at least {least:g}" if most == math.inf else f"from {least:g} to {most:.0f}"
        raise ValueError(f"burnline: {name} must be {bounds}, and is {value!r}")


def check_type(name: str, value: object, *kinds: type) -> None:
    """`None` always passes."""
    if value is not None and not isinstance(value, kinds):
        expected = " or ".join(kind.__name__ for kind in kinds)
        raise TypeError(f"burnline: {name} must be of type {expected}, not {type(value).__name__}")


def _check_count(name: str, value: object, least: int) -> None:
    check_type(name, value, int)
    if value is not None:
        check_number(name, value, least=least)


def _check_choice(name: str, value: object, *choices: str) -> None:
    if value not in choices:
        raise ValueError(f"burnline: {name} must be one of {', '.join(choices)}, and is {value!r}")


def read_url(name: str, url: str | None) -> str | None:
    """An environment variable that is set but empty means none."""
    check_type(name, url, str)
    url = (url or "").strip().rstrip("/")
    if not url:
        return None
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return url
    except ValueError:
        pass
    raise ValueError(f"burnline: {name} must be an address such as http://localhost:4319")


def read_token(token: str | None) -> str | None:
    check_type("token", token, str)
    token = (token or "").strip()
    if not re.fullmatch(r"[!-~]*", token):
        raise ValueError("burnline: token must be visible ASCII characters, with no spaces")
    return token or None


@dataclass(frozen=True, kw_only=True)
class Caps:
    """Limits on one task and all its sub-agents together."""

    cost_usd: float | None = None
    duration_s: float | None = None
    model_calls: int | None = None
    tokens: int | None = None
    """Input and output together."""
    depth: int | None = None
    """The deepest nesting of sub-agents. 0 allows none."""
    descendants: int | None = None
    """Sub-agent runs at any depth."""

    def __post_init__(self) -> None:
        if self.cost_usd is not None:
            check_number("cost_usd", self.cost_usd, least=1e-9)
        if self.duration_s is not None:
            check_number("duration_s", self.duration_s, least=0.001, most=MAX_SECONDS)
        for name, least in (("model_calls", 1), ("tokens", 1), ("depth", 0), ("descendants", 0)):
            _check_count(name, getattr(self, name), least)


def merge_caps(base: Caps, own: Caps | None) -> Caps:
    return replace(base, **{name: cap for name, cap in vars(own or base).items() if cap is not None})


@dataclass(frozen=True, kw_only=True)
class Reserve:
    """How calls are reserved. `reserve=True` gives these defaults."""

    wait_s: float = 30
    """How long a call waits while calls in flight hold the rest of a budget."""
    ttl_s: float = 60
    """How long a reservation outlives its process."""
    abandoned: Literal["release", "charge"] = "release"
    """What then becomes of it. `charge` books it as spent."""
    unpriced: Literal["allow", "refuse"] = "allow"
    no_output_limit: Literal["assume", "set", "refuse"] = "assume"
    """Reserve for `output_tokens`, write that limit into the request too, or refuse the call."""
    output_tokens: int = 8192
    bytes_per_token: float = 2
    """The input is taken to be the request's bytes divided by this. 1 is safe for any text."""

    def __post_init__(self) -> None:
        check_number("wait_s", self.wait_s, most=3600)
        check_number("ttl_s", self.ttl_s, least=1, most=3600)
        _check_choice("abandoned", self.abandoned, "release", "charge")
        _check_choice("unpriced", self.unpriced, "allow", "refuse")
        _check_choice("no_output_limit", self.no_output_limit, "assume", "set", "refuse")
        _check_count("output_tokens", self.output_tokens or 0, 1)
        check_number("bytes_per_token", self.bytes_per_token, least=0.1, most=10)


@dataclass(frozen=True, kw_only=True)
class Heavy:
    """A model is heavy if it is listed, or if a million output tokens cost more than `output_per_mtok`."""

    output_per_mtok: float = 22.5
    models: Sequence[str] = ()

    def __post_init__(self) -> None:
        check_number("output_per_mtok", self.output_per_mtok)
        check_type("models", self.models, list, tuple)
