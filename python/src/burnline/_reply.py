"""Reads what a call used from the provider's reply, streamed or not."""

import json
import math
import re
from dataclasses import replace

from ._json import Json, at, count_at, list_at, text_at
from ._prices import Route
from ._rates import Usage
from ._request import USUAL_BYTES_PER_TOKEN, ModelRequest, size_of

EVENT_END = re.compile(rb"\r\n\r\n|\n\n|\r\r")
MAX_EVENT_BYTES = 64 * 2**20
# The fields in which the APIs put what the model wrote.
WRITTEN = {
    "content",
    "text",
    "delta",
    "arguments",
    "partial_json",
    "thinking",
    "reasoning_content",
    "refusal",
}
RESPONSE_ENDS = {"response.completed", "response.incomplete", "response.failed"}
ANTHROPIC_INPUT = ["input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"]


def _written_bytes(value: object) -> int:
    size, waiting = 0, [value]
    while waiting:
        value = waiting.pop()
        if isinstance(value, list):
            waiting += value
        elif isinstance(value, dict):
            size += sum(size_of(text) for key, text in value.items() if key in WRITTEN and type(text) is str)
            waiting += value.values()
    return size


def _openai_usage(usage: Json, tools: dict[str, int]) -> Usage:
    def detail(sides: tuple[str, str], key: str) -> int:
        return count_at(usage, *(f"{side}_tokens_details.{key}" for side in sides))

    inward, outward = ("prompt", "input"), ("completion", "output")
    tokens, reasoning = count_at(usage, "prompt_tokens", "input_tokens"), detail(outward, "reasoning_tokens")
    return Usage(
        input=tokens,
        # Some servers with this API count reasoning in the total alone.
        output=max(
            count_at(usage, "completion_tokens", "output_tokens"), count_at(usage, "total_tokens") - tokens
        ),
        cache_read=detail(inward, "cached_tokens") or count_at(usage, "prompt_cache_hit_tokens"),
        cache_write=detail(inward, "cache_write_tokens") or count_at(usage, "cache_creation_input_tokens"),
        reasoning=reasoning,
        units={
            "input_audio_tokens": detail(inward, "audio_tokens"),
            "output_audio_tokens": detail(outward, "audio_tokens"),
            **tools,
        },
    )


def _anthropic_usage(usage: Json) -> Usage:
    fresh, read, written = (count_at(usage, key) for key in ANTHROPIC_INPUT)
    compactions = [one for one in list_at(usage, "iterations") if at(one, "type") == "compaction"]
    return Usage(
        input=fresh + read + written,
        output=count_at(usage, "output_tokens"),
        cache_read=read,
        cache_write=written,
        units={
            "cache_write_1h_tokens": count_at(usage, "cache_creation.ephemeral_1h_input_tokens"),
            "web_searches": count_at(usage, "server_tool_use.web_search_requests"),
            "compaction_input_tokens": sum(count_at(c, key) for c in compactions for key in ANTHROPIC_INPUT),
            "compaction_output_tokens": sum(count_at(c, "output_tokens") for c in compactions),
        },
    )


def _gemini_usage(usage: Json, tools: dict[str, int]) -> Usage:
    def modal(side: str, modality: str) -> int:
        rows = list_at(usage, f"{side}TokensDetails")
        return sum(count_at(row, "tokenCount") for row in rows if at(row, "modality") == modality)

    thoughts = count_at(usage, "thoughtsTokenCount")
    # Google does not bill for what a search adds to the prompt.
    from_tools = 0 if tools.get("web_searches") else count_at(usage, "toolUsePromptTokenCount")
    return Usage(
        input=count_at(usage, "promptTokenCount") + from_tools,
        output=count_at(usage, "candidatesTokenCount") + thoughts,
        cache_read=count_at(usage, "cachedContentTokenCount"),
        reasoning=thoughts,
        units={
            "input_audio_tokens": modal("prompt", "AUDIO"),
            "cache_audio_read_tokens": modal("cache", "AUDIO"),
            "output_audio_tokens": modal("candidates", "AUDIO"),
            "output_image_tokens": modal("candidates", "IMAGE"),
            **tools,
        },
    )


class Reply:
    """What has been seen of one reply."""

    def __init__(self, request: ModelRequest) -> None:
        self.id: str | None = None
        self.is_over = False
        """Its last event has come."""
        self._request = request
        self._model: str | None = None
        self._tier: str | None = None
        self._usage: Json = {}
        self._is_usage_final = False
        self._tools: dict[str, int] = {}
        self._written = 0
        self._partial = bytearray()

    @property
    def route(self) -> Route:
        asked, usage = self._request.route, self._usage
        return replace(
            asked,
            response_model=self._model,
            service_tier=text_at(usage, "service_tier", "serviceTier", "trafficType")
            or self._tier
            or asked.service_tier,
            speed=text_at(usage, "speed") or asked.speed,
            region=text_at(usage, "inference_geo") or asked.region,
        )

    def usage(self) -> tuple[Usage, bool]:
        """The usage, and whether it is an estimate from the size of what was seen."""
        if self._request.api == "anthropic":
            reported = _anthropic_usage(self._usage)
        else:
            read = _gemini_usage if self._request.api == "gemini" else _openai_usage
            reported = read(self._usage, self._tools)
        if self._is_usage_final and reported.input + reported.output > 0:
            return reported, False
        tokens = reported.input or self._request.input_tokens(USUAL_BYTES_PER_TOKEN)
        # In the background, the provider goes on working after its reply.
        unseen = self._request.output_limit if self._request.body.get("background") is True else 0
        output = max(reported.output, unseen or 0, math.ceil(self._written / USUAL_BYTES_PER_TOKEN))
        return replace(reported, input=tokens, output=output), True

    def read_whole(self, content: bytes) -> None:
        try:
            body = json.loads(content)
        except ValueError:
            return
        for part in body if isinstance(body, list) else [body]:
            self._read(part)
            self._written += _written_bytes(part)
        self._is_usage_final = True

    def read_stream(self, chunk: bytes, *, hide_usage: bool) -> bytes:
        """Gives the bytes to pass on: whole events, without the usage event that only the guard asked for."""
        searched = max(0, len(self._partial) - 3)
        self._partial += chunk
        passed, start = [], 0
        for end in [found.end() for found in EVENT_END.finditer(self._partial, searched)]:
            event, start = bytes(self._partial[start:end]), end
            data = self._read_event(event)
            if not (hide_usage and at(data, "usage") and not at(data, "choices")):
                passed.append(event)
        del self._partial[:start]
        if len(self._partial) > MAX_EVENT_BYTES:
            passed.append(self.end_stream())
        return b"".join(passed)

    def end_stream(self) -> bytes:
        """Gives what followed the last whole event."""
        rest, self._partial = bytes(self._partial), bytearray()
        self._read_event(rest)
        return rest

    def _read_event(self, event: bytes) -> object:
        text = b"\n".join(line[5:] for line in event.splitlines() if line.startswith(b"data:")).strip()
        try:
            data: object = json.loads(text)
        except ValueError:
            self.is_over |= text == b"[DONE]"
            return None
        self._read(data)
        kind, api = text_at(data, "type") or "", self._request.api
        if api != "responses" or kind.endswith(".delta"):
            self._written += _written_bytes(data)
        self.is_over |= kind in RESPONSE_ENDS or kind == "message_stop"
        if api == "gemini":
            self._is_usage_final |= any(at(one, "finishReason") for one in list_at(data, "candidates"))
        elif api == "anthropic":
            self._is_usage_final |= kind == "message_delta"
        else:
            self._is_usage_final |= bool(at(data, "usage") or at(data, "response.usage"))
        return data

    def _read(self, data: object) -> None:
        inner = at(data, "message" if self._request.api == "anthropic" else "response")
        data = inner if isinstance(inner, dict) else data
        self.id = self.id or text_at(data, "id", "responseId")
        self._model = text_at(data, "model", "modelVersion") or self._model
        self._tier = text_at(data, "service_tier") or self._tier
        usage = at(data, "usage") or at(data, "usageMetadata")
        if isinstance(usage, dict):
            self._usage.update({key: value for key, value in usage.items() if value is not None})
        kinds = [at(item, "type") for item in list_at(data, "output")]
        if kinds:
            self._tools = {f"{name}_searches": kinds.count(f"{name}_search_call") for name in ("web", "file")}
        for candidate in list_at(data, "candidates"):
            if queries := len(list_at(candidate, "groundingMetadata.webSearchQueries")):
                # Before Gemini 3, a grounded prompt is billed once, whatever it searched for.
                is_by_prompt = re.search(r"gemini-[12]", self._request.route.model)
                self._tools = {"web_searches": 1 if is_by_prompt else queries}
