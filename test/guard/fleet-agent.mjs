// An agent process for the tests. Each message is a task for a customer at a cost, and the answer is how it went.
import { trace } from '@opentelemetry/api';
import { guard, startTelemetry } from '../../examples/telemetry.mjs';

// The service's time follows the spans', so a test can let it reach the next period.
const wallClock = Date.now;
let shift = 0;
Date.now = () => wallClock() + shift;
startTelemetry();

process.on('message', async (message) => {
  const { agent, customer, usd } = message;
  shift = message.shift;
  const attributes = {
    'gen_ai.operation.name': 'chat',
    'gen_ai.request.model': 'gpt-4o',
    'burnline.cost.usd': usd,
  };
  const work = () => trace.getTracer('test').startSpan('chat', { attributes }).end();
  const outcome = await guard.task({ agent, customer, caps: { costUsd: 100 } }, work).then(
    () => 'ran',
    (error) => error.code,
  );
  await trace.getTracerProvider().getDelegate().forceFlush();
  process.send(outcome);
});
