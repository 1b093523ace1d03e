"""Caps, sub-agents, spans and verdicts."""

import asyncio
import time

import pytest
from conftest import asker, async_asker, eventually, free_port, repeat, stop_of

from burnline import Caps, Guard, GuardStop, Heavy, Reserve, Spent
from burnline._verdicts import VerdictTable


def verdict(action, trial=False, **scope):
    return {"scope": scope, "action": action, "reasons": ["Paused by ops."], "trial": trial}


def test_a_verdict_for_work_with_no_environment_lets_other_work_go_on():
    free = {"action": "none", "reasons": []}
    table = VerdictTable([{**verdict("kill", customer="acme"), "with_environment": free}])
    assert table.look_up({"customer": "acme"}).action == "kill"
    assert table.look_up({"customer": "acme", "environment": "production"}) is None


@pytest.mark.parametrize(
    ("caps", "code", "calls", "why"),
    [
        (Caps(cost_usd=1), "cost", 19, "it has spent $1.05, and its cap is $1.00"),
        (Caps(cost_usd=0.11), "cost", 2, "it has spent $0.11, and its cap is $0.11"),
        (Caps(tokens=50_000), "tokens", 3, "it has used 61500 tokens, and its cap is 50000"),
        (Caps(model_calls=4), "model_calls", 4, "it needs more than its cap of 4 model calls"),
    ],
)
def test_a_runaway_stops_at_its_cap_with_no_service(caps, code, calls, why, start, mock, spans, warnings):
    guard = start(caps=caps)
    stop = stop_of(guard, repeat(asker(guard)))
    assert (stop.code, str(stop), len(mock.calls)) == (code, f"A task of support was stopped: {why}.", calls)
    assert spans.get_finished_spans()[-1].attributes["burnline.guard.stop"] == code
    assert warnings == []


def test_the_last_permitted_call_ends_its_task_well(start):
    guard = start(caps=Caps(model_calls=1, cost_usd=0.01))
    with guard.task("support", caps=Caps(cost_usd=1)) as task:
        asker(guard)()
        with task.tool("find_order"):
            pass
    assert task.spent == Spent(cost_usd=0.055, model_calls=1, tokens=20_500)


def test_a_stop_leaves_the_task_even_if_the_agent_caught_it(start):
    guard = start(caps=Caps(model_calls=1))
    ask = asker(guard)

    def work(_task):
        ask()
        with pytest.raises(GuardStop):
            ask()
        raise ValueError("what an SDK made of it")

    assert stop_of(guard, work).code == "model_calls"


def test_an_error_of_the_agent_passes_and_only_its_type_is_recorded(start, spans):
    with pytest.raises(KeyError), start().task("support"):
        raise KeyError("a prompt")
    (span,) = spans.get_finished_spans()
    assert (span.attributes["error.type"], span.status.description, span.events) == ("KeyError", None, ())


def test_duration(start):
    stop = stop_of(start(), lambda task: (time.sleep(0.02), task.check()), caps=Caps(duration_s=0.01))
    assert str(stop) == "A task of support was stopped: it has run for its cap of 0.01 s."


def test_a_stopped_asyncio_task_is_cancelled_in_mid_call(start, mock, monkeypatch):
    monkeypatch.setattr("burnline._task.GRACE", 0.01)
    mock.script(faults=["hang"])
    guard = start(url=mock.url, reserve=True)
    ask = async_asker(guard)

    async def kill():
        await asyncio.to_thread(eventually, lambda: mock.calls)
        mock.script(push=["verdict", verdict("kill", customer="acme")])

    async def main():
        killing = asyncio.create_task(kill())
        with pytest.raises(GuardStop, match="Paused by ops"):
            async with guard.task("support", customer="acme"):
                await ask()
        with pytest.raises(GuardStop, match=r"0\.01 s"):
            async with guard.task("support", caps=Caps(duration_s=0.01)):
                await asyncio.sleep(60)
        await killing

    asyncio.run(main())
    assert mock.actions == ["reserve", "commit"]


def test_the_users_own_cancellation_passes(start, spans):
    async def work():
        async with start().task("support"):
            await asyncio.sleep(60)

    with pytest.raises(asyncio.TimeoutError):
        asyncio.run(asyncio.wait_for(work(), 0.05))
    assert spans.get_finished_spans()[0].attributes["burnline.task.outcome"] == "interrupted"


def test_subagents_share_the_caps(start, mock):
    guard = start()
    ask = asker(guard)

    def nest(task):
        ask()
        with task.subagent("helper") as inner:
            nest(inner)

    def spread(_task):
        while True:
            with guard.task("helper"):
                pass

    assert (stop_of(guard, nest, caps=Caps(cost_usd=0.15)).code, len(mock.calls)) == ("cost", 3)
    assert "nest sub-agents 3 deep" in str(stop_of(guard, nest, caps=Caps(depth=2)))
    assert stop_of(guard, spread, caps=Caps(descendants=5)).code == "descendants"


def test_every_span_names_its_task(start, provider, spans):
    guard = start(dimensions={"team": "org.team"})
    named = {"session": "s1", "team": "care"}
    with guard.task("support", customer=7, tier="small", id="t1", retry_of="t0", dimensions=named) as task:
        provider.get_tracer("other").start_span("query").end()
        with task.subagent("search"), task.tool("find_order"):
            asker(guard)()
    provider.get_tracer("other").start_span("after").end()

    stamps = {
        "burnline.task.agent": "support",
        "customer.id": "7",
        "burnline.task.tier": "small",
        "burnline.task.id": "t1",
        "burnline.task.retry_of": "t0",
        "gen_ai.conversation.id": "s1",
        "org.team": "care",
    }
    *inside, after = spans.get_finished_spans()
    names = {span.context.span_id: span.name for span in inside}
    assert [(span.name, span.parent and names[span.parent.span_id]) for span in inside] == [
        ("query", "invoke_agent support"),
        ("chat gpt-4o", "execute_tool find_order"),
        ("execute_tool find_order", "invoke_agent search"),
        ("invoke_agent search", "invoke_agent support"),
        ("invoke_agent support", None),
    ]
    assert all(stamps.items() <= span.attributes.items() for span in inside)
    assert not after.attributes


def test_a_recorded_call_counts(start, spans):
    def work(task):
        task.record("us.amazon.nova-pro-v1:0", provider="aws.bedrock", input_tokens=10**6, output_tokens=0)

    assert "it has spent $0.80" in str(stop_of(start(), work, caps=Caps(cost_usd=0.5)))
    assert spans.get_finished_spans()[0].attributes["gen_ai.usage.input_tokens"] == 10**6


def test_calls_that_the_guard_cannot_count_are_warned_of(start, provider, mock, warnings):
    guard = start(caps=Caps(cost_usd=1))
    with guard.task("support"):
        provider.get_tracer("other").start_span("chat", attributes={"gen_ai.usage.input_tokens": 5}).end()
    guard.http_client().post(f"{mock.url}/v1/images/generations", json={"model": "gpt-image-1"})
    assert [message.split(",")[0] for message in warnings] == [
        "A span tells of a model call that no hook of the guard saw",
        "The guard sees no model calls",
        "The guard does not read /images/generations",
    ]


def test_a_heavy_model_is_refused_a_small_task(start):
    guard = start(heavy=Heavy(models=["ours-*"]))
    assert guard.refusal("support", tier="small", model="claude-opus-4-1").code == "heavy_model"
    assert guard.refusal("support", tier="Trivial", model="ours-large").code == "heavy_model"
    assert guard.refusal("support", tier="small", model="gpt-4o") is None
    assert guard.refusal("support", tier="large", model="claude-opus-4-1") is None


def test_verdicts_refuse_what_they_cover(start, mock, spans):
    paused = verdict("stop_spawning", customer="Café", environment="test")
    mock.script(verdicts=[paused, verdict("stop_spawning", subagent="search")])
    guard = start(url=mock.url)
    stop = stop_of(guard, lambda task: task.subagent("search").__enter__())
    assert str(stop) == "search was not started: Paused by ops."
    spans.clear()
    with (
        pytest.raises(GuardStop, match="support was not started"),
        guard.task("support", customer=" Cafe\u0301"),
    ):
        pytest.fail("It ran.")
    assert spans.get_finished_spans() == ()

    mock.script(push=["verdict", {**paused, "action": "none"}])
    eventually(lambda: guard.refusal("support", customer="Café") is None)


def test_a_breakers_trial_lets_subagents_start(start, mock):
    guard = start(url=mock.url)
    with guard.task("support") as task:
        mock.script(push=["verdict", verdict("stop_spawning", trial=True, agent="support")])
        eventually(lambda: guard.refusal("support"))
        with task.subagent("search"):
            pass


def test_a_kill_ends_a_stream(start, mock, spans):
    mock.script(delayMs=700)
    guard = start(url=mock.url)

    def work(task):
        stream = asker(guard)(stream=True)
        mock.script(push=["verdict", verdict("kill", task_id="t1")])
        eventually(lambda: task.stop)
        list(stream)
        pytest.fail("The stream went on.")

    assert stop_of(guard, work, id="t1").code == "kill"
    assert spans.get_finished_spans()[-1].attributes["burnline.task.outcome"] == "interrupted"


def test_with_no_service_tasks_run_unless_the_guard_fails_closed(start, warnings):
    url = f"http://127.0.0.1:{free_port()}"
    assert start(url=url).refusal("support") is None
    assert start(url=url, fail_closed=True).refusal("support").code == "unreachable"
    assert warnings[0].startswith(f"No verdicts from {url}: ")


def test_the_services_prices_go_before_the_guards_own(start, mock, warnings):
    def served(usd):
        models = {"gpt-4o": [{"per_call": usd}]}
        return {"version": str(usd), "catalogue": {}, "settings": {"models": models}, "factors": []}

    def cost(model):
        with guard.task("support", caps=Caps(cost_usd=100)) as task:
            ask(model=model)
        return task.spent.cost_usd

    mock.script(prices=served(2))
    guard = start(url=mock.url, prices={"gpt-4o": {"per_call": 9}, "ours": {"input_per_mtok": 1}})
    ask = asker(guard)
    assert [cost("gpt-4o"), cost("ours"), cost("theirs")] == [2, 0.02, 0]
    assert warnings[0].startswith("theirs has no price, so its calls slip past cost_usd.")
    mock.script(prices=served(3), push=["prices", {"version": "3"}])
    eventually(lambda: cost("gpt-4o") == 3)


def test_one_call_exports_the_spans_with_the_token(start, mock):
    guard = start(url=mock.url, token="secret")
    guard.export_spans(mock.url)
    with guard.task("support"):
        pass
    eventually(lambda: mock.service == [{"action": "spans", "authorization": "Bearer secret"}])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Caps(cost=1), "cost"),
        (lambda: Caps(cost_usd="1"), "cost_usd must be a number"),
        (lambda: Caps(cost_usd=float("nan")), "cost_usd must be at least"),
        (lambda: Caps(model_calls=0), "model_calls must be at least 1"),
        (lambda: Reserve(unpriced="deny"), "unpriced must be one of allow, refuse"),
        (lambda: Guard(url="localhost"), "url must be an address"),
        (lambda: Guard(url=" ", reserve=True), "reserve needs a url"),
        (lambda: Guard(caps={"cost_usd": 1}), "caps must be of type Caps"),
        (lambda: Guard(prices={"ours": {"input": 1}}), "input_per_mtok"),
        (lambda: Guard().task(""), "agent must be a name"),
        (lambda: Guard().task("support", dimensions={"desk": "care"}), "the dimension 'desk'"),
    ],
)
def test_a_wrong_option_is_named(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make()
