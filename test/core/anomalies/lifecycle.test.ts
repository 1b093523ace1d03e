import { describe, expect, test } from 'vitest';
import { HOUR, MINUTE } from '../../../src/core/records/time.ts';
import { brief, cleared, createStages, firing, T0 } from '../../support/signals.ts';

const pdf = { dimension: 'tool', value: 'fetch_pdf', share: 0.9 };
const aboutTask = (scope, fields = {}) =>
  firing({ rule: 'threshold/cap', about: 'task', scope: { agent: 'a', ...scope }, ...fields });

describe('folding', () => {
  test('an agent’s signals are one anomaly, led by the most severe and explained by any', () => {
    const stages = createStages();
    const forAcme = { agent: 'invoice-agent', customer: 'acme' };
    const [event, ...more] = stages.send(
      firing({ rank: 9, causes: [pdf], excessUsd: 4, onset: T0 - MINUTE }),
      firing({ rule: 'mad/calls', severity: 'critical', scope: forAcme }),
    );
    expect(more).toEqual([]);
    expect(event).toMatchObject({
      type: 'burnline.anomaly.opened',
      id: `${event.subject}-1`,
      time: '2026-11-09T14:00:00Z',
    });
    expect(event.data).toMatchObject({
      severity: 'critical',
      summary: 'mad/calls fired.',
      started_at: '2026-11-09T13:59:00Z',
      causes: [pdf],
      group: 'tool=fetch_pdf',
      excess_usd: 4,
      url: `http://localhost:4319/anomalies/${event.subject}`,
      signals: [{ detector: 'mad/calls', scope: forAcme }, { detector: 'mad/cost' }],
    });
    expect(event.data.scope).toEqual({ agent: 'invoice-agent' });
  });

  test('other agents, environments and tasks have their own, and share the group of one cause', () => {
    const events = createStages().send(
      ...[{ agent: 'a' }, { agent: 'b' }, { agent: 'a', environment: 'staging' }].map((scope) =>
        firing({ scope, causes: [pdf] }),
      ),
      aboutTask({ task_id: 't' }, { causes: [{ dimension: 'customer', value: 'acme', share: 1 }, pdf] }),
    );
    expect(new Set(events.map(({ subject }) => subject)).size).toBe(4);
    expect(new Set(events.map(({ data }) => data.group))).toEqual(new Set(['tool=fetch_pdf']));
  });

  test('a running task stays one anomaly when its root brings its id, and its neighbour in the trace does not join it', () => {
    const stages = createStages();
    const running = aboutTask({ trace_id: 'x' });
    stages.send(running);
    const named = { trace_id: 'x', task_id: 't1' };
    expect(
      stages.send(cleared(running, 'expired'), aboutTask(named, { rule: 'mad/task', oneOff: true })),
    ).toEqual([]);
    expect(brief(stages.send(aboutTask({ trace_id: 'x', task_id: 't2' })))).toEqual(['opened warning']);
  });

  test('a symptom is no news while its agent, or one of its service, has an anomaly', () => {
    const stages = createStages();
    stages.send(firing({ scope: { agent: 'a', service: 'billing' } }));
    const symptom = (scope, fields) => firing({ about: 'task', symptom: true, scope, ...fields });
    expect(
      stages.send(symptom({ agent: 'a', trace_id: '1' }), symptom({ service: 'billing', trace_id: '2' })),
    ).toEqual([]);
    expect(stages.send(symptom({ agent: 'b', service: 'billing', trace_id: '3' }))).toHaveLength(1);
    expect(stages.send(symptom({ agent: 'a', trace_id: '4' }, { action: 'kill' }))).toHaveLength(1);
  });

  test('labels come from rules and from matching scopes, and only grow', () => {
    const labels = [
      { labels: { team: 'platform', site: 'eu' } },
      { where: { agent: 'invoice-*' }, labels: { team: 'billing' } },
      { where: { agent: 'other' }, labels: { team: 'wrong' } },
    ];
    const stages = createStages({ processors: { anomalies: { labels } } });
    expect(stages.send(firing({ labels: { site: 'us' } }))[0].data.labels).toEqual({
      team: 'billing',
      site: 'us',
    });
    const [updated] = stages.send(firing({ rule: 'mad/calls', labels: { team: 'x', page: 'yes' } }));
    expect(updated.data.labels).toEqual({ team: 'billing', site: 'us', page: 'yes' });
  });
});

describe('over time', () => {
  test('new figures are no news, and the resolution repeats what was told', () => {
    const stages = createStages();
    stages.send(firing({ summary: 'It tripled.', excessUsd: 5 }));
    expect(stages.send(firing({ summary: 'It is nearly over.', excessUsd: 8 }))).toEqual([]);
    stages.send(cleared(firing()));
    expect(stages.wait(5 * MINUTE - 1)).toEqual([]);
    expect(stages.wait(1)[0].data).toMatchObject({
      reason: 'recovered',
      summary: 'It tripled.',
      excess_usd: 8,
    });
  });

  test('a signal that comes and goes, or wavers in severity and cause, does not flap', () => {
    const stages = createStages();
    for (let minute = 0; minute < 60; minute++) {
      const severity = minute % 3 === 0 ? 'critical' : 'warning';
      stages.send(minute % 3 === 2 ? cleared(firing()) : firing({ severity, onset: stages.now }));
      stages.wait(MINUTE);
    }
    stages.wait(HOUR);
    expect(brief(stages.events)).toEqual(['opened critical', 'resolved recovered']);
  });

  test('severity rises at once, and falls when it has stayed lower', () => {
    const stages = createStages();
    stages.send(firing());
    expect(brief(stages.send(firing({ severity: 'critical' })))).toEqual(['updated critical']);
    expect(stages.send(firing())).toEqual([]);
    expect(stages.wait(5 * MINUTE)[0].data).toMatchObject({ severity: 'warning', peak_severity: 'critical' });
  });

  test('a new cause is told, but not more often than resolve_after, and the group stays', () => {
    const stages = createStages();
    stages.send(firing({ causes: [pdf] }));
    expect(stages.send(firing({ causes: [{ ...pdf, value: 'ocr' }] }))).toEqual([]);
    expect(stages.wait(5 * MINUTE)[0].data).toMatchObject({
      causes: [{ value: 'ocr' }],
      group: 'tool=fetch_pdf',
    });
  });

  test('a one-off expires, and a revision of the same task is not told again unless it is worse', () => {
    const stages = createStages();
    const dear = aboutTask({ task_id: 't' }, { oneOff: true });
    stages.send(dear);
    expect(brief(stages.wait(15 * MINUTE))).toEqual(['resolved expired']);
    expect(stages.send(dear)).toEqual([]);
    const [again] = stages.send({ ...dear, severity: 'critical' });
    expect(again.subject).not.toBe(stages.events[0].subject);
  });

  test('a repeat waits out its cooldown, but its verdict and an escalation do not', () => {
    const stages = createStages();
    const notice = { cooldown: HOUR, action: 'stop_spawning', mode: 'enforce' };
    stages.send(firing(notice), cleared(firing()));
    stages.send(firing(notice));
    stages.send(cleared(firing()));
    stages.wait(10 * MINUTE);
    expect(stages.send(firing({ ...notice, onset: stages.now }))).toEqual([]);
    expect(stages.actionFor({ agent: 'invoice-agent' })).toBe('stop_spawning');
    expect(brief(stages.wait(50 * MINUTE))).toEqual(['opened warning stop_spawning']);
    stages.send(cleared(firing()));
    stages.wait(10 * MINUTE);
    expect(brief(stages.send(firing({ ...notice, severity: 'critical', onset: stages.now })))).toEqual([
      'opened critical stop_spawning',
    ]);
  });
});

describe('storms', () => {
  test('past the limit tasks share one anomaly, and each still gets its verdict', () => {
    const stages = createStages({ processors: { anomalies: { max_open_tasks: 3 } } });
    const kill = { action: 'kill', mode: 'enforce', oneOff: true };
    const events = stages.send(
      ...Array.from({ length: 500 }, (_, n) => aboutTask({ task_id: `t${n}` }, kill)),
    );
    expect(events).toHaveLength(4);
    expect(events.find(({ data }) => !data.scope.task_id).data.summary).toMatch(
      /^More than 3 tasks of a have/,
    );
    expect([stages.actionFor({ task_id: 't499' }), stages.actionFor({ agent: 'a' })]).toEqual([
      'kill',
      'none',
    ]);
    expect(stages.wait(15 * MINUTE)).toHaveLength(4);
    expect(stages.actionFor({ task_id: 't499' })).toBe('none');
    expect(stages.send(aboutTask({ task_id: 'new' }))[0].data.scope.task_id).toBe('new');
  });

  test('one agent’s thousand signals make one small event, with the worst first', () => {
    const signals = Array.from({ length: 1000 }, (_, n) =>
      firing({ scope: { agent: 'a', customer: `c${n}` }, severity: n === 700 ? 'critical' : 'warning' }),
    );
    const [{ data }] = createStages({}, { cold: false }).send(...signals);
    expect(data.signals).toHaveLength(32);
    expect(data.signals[0].scope.customer).toBe('c700');
  });
});
