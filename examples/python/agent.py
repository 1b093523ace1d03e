"""An agent in Python. It sends spans with the OpenTelemetry SDK, and asks burnline for a verdict before each call."""

import json
import os
import sys
import urllib.parse
import urllib.request
import uuid

from openai import OpenAI
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

BURNLINE_URL = os.environ.get("BURNLINE_URL", "http://localhost:4319")
BURNLINE_TOKEN = os.environ.get("BURNLINE_TOKEN")
ENVIRONMENT = "production"
AGENT = "support-agent"
MODEL = "gpt-4o"
# The last defence, for when the service cannot be reached.
MAX_CALLS = 600

PARAMETERS = {"type": "object", "properties": {"order": {"type": "number"}}, "required": ["order"]}
TOOLS = [{"type": "function", "function": {"name": "find_order", "parameters": PARAMETERS}}]

provider = TracerProvider(
    resource=Resource.create({"service.name": "support", "deployment.environment.name": ENVIRONMENT})
)
# The service can stop only what it has seen, so spans leave sooner than the default of five seconds.
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(timeout=2), schedule_delay_millis=200))
tracer = provider.get_tracer("support")
client = OpenAI()


class Stopped(Exception):
    pass


def obey(actions, **keys):
    """Raises if the verdict on these keys is one of `actions`. With no answer, work goes on."""
    query = urllib.parse.urlencode({"agent": AGENT, "environment": ENVIRONMENT, **keys})
    headers = {"Authorization": f"Bearer {BURNLINE_TOKEN}"} if BURNLINE_TOKEN else {}
    request = urllib.request.Request(f"{BURNLINE_URL}/v1/verdict?{query}", headers=headers)
    try:
        with urllib.request.urlopen(request, timeout=1) as response:
            verdict = json.load(response)
    except (OSError, ValueError) as error:
        print(f"No verdict: {error}", file=sys.stderr)
        return
    if verdict["action"] in actions:
        raise Stopped(f"{verdict['action']}: {' '.join(verdict['reasons'])}")


def span(operation, name, attributes, **options):
    attributes = {"gen_ai.operation.name": operation, **attributes}
    return tracer.start_as_current_span(f"{operation} {name}", attributes=attributes, **options)


def chat(messages, stamps):
    attributes = {"gen_ai.provider.name": "openai", "gen_ai.request.model": MODEL, **stamps}
    with span("chat", MODEL, attributes, kind=trace.SpanKind.CLIENT) as call:
        completion = client.chat.completions.create(model=MODEL, messages=messages, tools=TOOLS)
        call.set_attribute("gen_ai.response.id", completion.id)
        call.set_attribute("gen_ai.usage.input_tokens", completion.usage.prompt_tokens)
        call.set_attribute("gen_ai.usage.output_tokens", completion.usage.completion_tokens)
        return completion.choices[0].message


def find_order(order):
    return "Not found. Try again." if order == 0 else "Shipped."


def answer(question, customer):
    obey({"stop_spawning", "kill"}, customer=customer)
    task_id = str(uuid.uuid4())
    # The root span leaves last, so every span says whose it is. Spend then counts toward a budget at once.
    stamps = {"burnline.task.agent": AGENT, "burnline.task.id": task_id, "customer.id": customer}
    with span("invoke_agent", AGENT, {"gen_ai.agent.name": AGENT, **stamps}):
        messages = [{"role": "user", "content": question}]
        for _ in range(MAX_CALLS):
            obey({"kill"}, customer=customer, task_id=task_id)
            message = chat(messages, stamps)
            if not message.tool_calls:
                return message.content
            messages.append(message)
            for call in message.tool_calls:
                with span("execute_tool", call.function.name, {"gen_ai.tool.name": call.function.name, **stamps}):
                    content = find_order(**json.loads(call.function.arguments))
                messages.append({"role": "tool", "tool_call_id": call.id, "content": content})
        raise Stopped(f"model_calls: no answer after {MAX_CALLS} calls.")


if __name__ == "__main__":
    question = sys.argv[1] if len(sys.argv) > 1 else "Where is order 7?"
    customer = sys.argv[2] if len(sys.argv) > 2 else "acme"
    try:
        print(answer(question, customer))
    except Stopped as stop:
        sys.exit(str(stop))
    finally:
        provider.shutdown()
