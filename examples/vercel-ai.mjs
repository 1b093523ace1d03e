// An agent on the Vercel AI SDK, which runs the loop and writes the spans itself.
import { createOpenAI } from '@ai-sdk/openai';
import { generateText, tool } from 'ai';
import { z } from 'zod';
import { guard, main, startTelemetry } from './telemetry.mjs';

const sdk = startTelemetry();
// With the guard's fetch, each call inside the SDK's loop is checked first.
const openai = createOpenAI({ fetch: guard.fetch });

const findOrder = tool({
  inputSchema: z.object({ order: z.number() }),
  execute: ({ order }) => (order === 0 ? 'Not found. Try again.' : 'Shipped.'),
});

await main(sdk, (question, customer) =>
  guard.task({ agent: 'support-agent', customer }, async (task) => {
    const { text } = await generateText({
      model: openai.chat('gpt-4o'),
      prompt: question,
      tools: { find_order: findOrder },
      stopWhen: () => false,
      abortSignal: task.signal,
      experimental_telemetry: { isEnabled: true, recordInputs: false, recordOutputs: false },
    });
    return text;
  }),
);
