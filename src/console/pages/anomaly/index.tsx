import type { JSX } from 'preact';
import { pick } from '../../../core/records/dimensions.ts';
import type { AnomalyEvent } from '../../../core/records/events.ts';
import type { AnomalyDetail } from '../../../view/shapes/anomalies.ts';
import { Waterfall } from '../../charts/waterfall.tsx';
import { useData, useStatus } from '../../lib/data.ts';
import { change, dateAndClock, duration, plural, usd } from '../../lib/format.ts';
import { describeMetric } from '../../lib/metrics.ts';
import { AnomalyBadges, AnomalyRows, isOpen } from '../../parts/anomalies.tsx';
import { Card, Loaded, Page, Stats } from '../../parts/layout.tsx';
import { Chips, When } from '../../parts/names.tsx';
import { SteerButton } from '../../parts/steer.tsx';
import { StopsOn } from '../../parts/stops.tsx';
import { Course } from './course.tsx';
import { Causes, Examples, Signals } from './evidence.tsx';
import { History } from './history.tsx';

function Actions({ anomaly: { subject, data } }: { anomaly: AnomalyEvent }): JSX.Element {
  const { scope, causes, acknowledged } = data;
  const task = ['task_id', 'trace_id'].find((name) => name in scope);
  // An agent asks for its verdict by its own name, and may not give its service.
  const stopped = Object.keys(scope).filter(
    (name) => name !== 'budget' && (name !== 'service' || !scope.agent),
  );
  const customer = causes.find(({ dimension }) => dimension === 'customer')?.value;
  return (
    <>
      {!acknowledged && <SteerButton kind="acknowledge" anomaly={subject} look="primary" />}
      <SteerButton kind="silence" scope={scope} />
      {!task && !scope.budget && <SteerButton kind="accept" anomaly={subject} />}
      <SteerButton
        kind="pause"
        scope={pick(scope, task ? [task] : stopped)}
        narrower={customer && !task ? { customer } : {}}
        look="danger"
      />
    </>
  );
}

function Figures({ anomaly }: { anomaly: AnomalyEvent }): JSX.Element {
  const {
    signals: [signal],
    excess_usd,
    started_at,
    severity,
    budget,
    shadow,
  } = anomaly.data;
  const { now } = useStatus();
  const { title, format } = describeMetric(signal?.metric ?? '');
  const start = Date.parse(started_at);
  const tone = isOpen(anomaly) ? severity : undefined;
  return (
    <Stats
      stats={[
        signal &&
          !budget && {
            label: title,
            value: format(signal.observed),
            note:
              signal.observed === null
                ? 'no value'
                : `${change(signal.observed, signal.expected) ?? 'over'} against ${format(signal.expected)}`,
            tone,
          },
        budget && { label: 'Spent', value: usd(budget.spent_usd), note: `of ${usd(budget.limit_usd)}`, tone },
        budget && {
          label: 'Left',
          value: usd(budget.left_usd),
          note: budget.runs_out_at && (
            <>
              runs out <When time={budget.runs_out_at} />
            </>
          ),
        },
        excess_usd !== undefined && {
          label: 'Excess spend',
          value: usd(excess_usd),
          note: (
            <>
              as of <When time={anomaly.time} />
            </>
          ),
        },
        shadow && {
          label: 'A stop would have saved',
          value: usd(shadow.saved_usd),
          note: `on ${plural(shadow.tasks, 'task')}`,
        },
        {
          label: isOpen(anomaly) ? 'Going on for' : 'Lasted',
          value: duration(Math.max(0, (isOpen(anomaly) ? now : Date.parse(anomaly.time)) - start)),
          note: `from ${dateAndClock(start)}`,
        },
      ]}
    />
  );
}

/** The level that the factors start from, if they lead from there to what was observed. */
function usualCost({ signals, factors }: AnomalyEvent['data']): number | undefined {
  const signal = signals.find(({ metric }) => metric === 'cost_per_completed_task');
  if (!signal?.observed) return undefined;
  const reached = factors.reduce((level, factor) => level + factor.usd, signal.expected);
  return Math.abs(reached / signal.observed - 1) < 0.01 ? signal.expected : undefined;
}

function Detail({ detail }: { detail: AnomalyDetail }): JSX.Element {
  const { anomaly, related, events } = detail;
  // A resolved event may tell of the recovery. The explanation is that of the incident.
  const told = events.findLast(isOpen) ?? anomaly;
  const { scope, labels, summary } = anomaly.data;
  const { factors, causes, exemplars } = told.data;
  return (
    <Page
      title={summary}
      above={<AnomalyBadges anomaly={anomaly} />}
      below={<Chips scope={{ ...labels, ...scope }} />}
      tools={isOpen(anomaly) && <Actions anomaly={anomaly} />}
    >
      {isOpen(anomaly) && <StopsOn scope={scope} />}
      <Figures anomaly={{ ...anomaly, data: { ...anomaly.data, signals: told.data.signals } }} />
      <Course anomaly={anomaly} />
      <div class="columns">
        {factors.length > 0 && (
          <Card title="What changed" note="per completed task">
            <Waterfall factors={factors} usual={usualCost(told.data)} />
          </Card>
        )}
        {causes.length + exemplars.length > 0 && (
          <div class="stack">
            {causes.length > 0 && <Causes anomaly={told} />}
            {exemplars.length > 0 && <Examples anomaly={told} />}
          </div>
        )}
      </div>
      {related.length > 0 && (
        <Card title="Others with the same cause">
          <AnomalyRows anomalies={related} />
        </Card>
      )}
      <Signals anomaly={told} />
      <History {...detail} />
    </Page>
  );
}

export function Anomaly({ id }: { id: string }): JSX.Element {
  const data = useData<AnomalyDetail>(`/v1/anomalies/${id}`);
  if (data.error && !data.value) throw data.error;
  return <Loaded data={data}>{(detail) => <Detail detail={detail} />}</Loaded>;
}
