import fc from 'fast-check';
import { expect, test } from 'vitest';
import { HOUR, MINUTE } from '../../../src/core/records/time.ts';
import { cleared, command, createStages, firing, ledger, T0, task } from '../../support/signals.ts';

const config = {
  budgets: {
    hourly: { by: ['customer'], period: 'hour', limit_usd: 8, mode: 'enforce' },
    lifetime: { by: ['agent'], limit_usd: 20 },
  },
  breakers: { b: { ceiling_usd: 2, min_tasks: 2, trial_tasks: 2, mode: 'enforce' } },
};

const step = fc.record({
  wait: fc.integer({ min: 1, max: 6 * MINUTE }),
  what: fc.constantFrom('tasks', 'tasks', 'fire', 'fire', 'once', 'clear', 'silence', 'pause', 'resume'),
  agent: fc.constantFrom('a', 'b', 'c'),
  customer: fc.constantFrom('acme', 'globex'),
  usd: fc.integer({ min: 0, max: 5 }),
  severity: fc.constantFrom('info', 'warning', 'critical'),
  action: fc.constantFrom('none', 'stop_spawning', 'kill'),
  mode: fc.constantFrom('shadow', 'enforce'),
  cooldown: fc.constantFrom(0, 10 * MINUTE),
});

function recordsOf({ what, agent, customer, usd, ...tier }, now) {
  const scope = { agent, customer };
  const signal = firing({ scope, onset: now, ...tier });
  const ended = (dimensions) => [
    ledger(now, usd, dimensions, { completed: 1 }),
    task(`${now}${dimensions.agent}`, now - 1, now, usd, dimensions),
  ];
  return {
    tasks: [...ended(scope), ...ended({ agent: 'd', customer })],
    fire: [signal],
    once: [
      firing({ ...tier, about: 'task', oneOff: true, onset: now, scope: { ...scope, task_id: `t${usd}` } }),
    ],
    clear: [cleared(signal)],
    silence: [command({ action: 'silence', scope: { agent }, duration: 9 * MINUTE })],
    pause: [command({ action: 'pause', scope: { agent }, verdict: 'kill', duration: 9 * MINUTE })],
    resume: [command({ action: 'resume', scope: { agent } })],
  }[what];
}

function play(steps, { isOneBatch, ...options }) {
  const stages = createStages(config, options);
  let now = T0;
  const moments = steps.map(({ wait, ...next }) => [
    (now += wait),
    recordsOf(next, now).map((record) => [now, record]),
  ]);
  if (isOneBatch)
    stages.batch(
      moments.flatMap(([, timed]) => timed),
      now,
    );
  else for (const [time, timed] of moments) stages.batch(timed, time);
  stages.wait(HOUR);
  return stages;
}

const scenarios = fc.array(step, { minLength: 10, maxLength: 60, size: 'max' });

test('events and verdicts do not depend on shards, batches, or state going to disk', () => {
  fc.assert(
    fc.property(scenarios, (steps) => {
      const plain = play(steps, { cold: false });
      const spread = play(steps, { shards: 4, cold: true, isOneBatch: true });
      expect([spread.events, spread.verdicts]).toEqual([plain.events, plain.verdicts]);
    }),
    { seed: 7, numRuns: 30 },
  );
});

test('every anomaly opens once, ids are unique, and with its rules gone all resolve and nothing stays stopped', () => {
  fc.assert(
    fc.property(scenarios, (steps) => {
      const stages = play(steps, { cold: false });
      stages.reload({});
      stages.wait(MINUTE);
      const lives = new Map();
      for (const { subject, type } of stages.events)
        lives.set(subject, (lives.get(subject) ?? '') + type.split('.')[2][0]);
      for (const life of lives.values()) expect(life).toMatch(/^ou*r$/);
      const ids = [...stages.events, ...stages.verdicts].map(({ id }) => id);
      expect(new Set(ids).size).toBe(ids.length);
      for (const { data } of stages.verdicts) expect(stages.actionFor(data.scope)).toBe('none');
    }),
    { seed: 8, numRuns: 60 },
  );
});
