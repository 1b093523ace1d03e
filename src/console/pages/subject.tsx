// One agent, customer, model or tool.
import type { JSX } from 'preact';
import type { Scope } from '../../core/records/dimensions.ts';
import { DAY, floorTo, formatTime, HOUR, MINUTE } from '../../core/records/time.ts';
import type { AnomalyList } from '../../view/shapes/anomalies.ts';
import type { Distribution } from '../../view/shapes/report.ts';
import type { Series, SeriesHistory, SeriesList } from '../../view/shapes/series.ts';
import type { TaskList } from '../../view/shapes/tasks.ts';
import { BandChart, useVersionMarkers } from '../charts/band.tsx';
import { Histograms } from '../charts/distribution.tsx';
import type { Marker } from '../charts/plot.ts';
import { CallsChart, SpendChart } from '../charts/spend.tsx';
import { href, useAddress } from '../lib/address.ts';
import { useData } from '../lib/data.ts';
import { capital } from '../lib/format.ts';
import { describeMetric, rankOf } from '../lib/metrics.ts';
import { useRange } from '../lib/ranges.ts';
import { AnomalyRows, isOpen } from '../parts/anomalies.tsx';
import { Breakdown } from '../parts/breakdown.tsx';
import { Badge, Card, Loaded, Page, RangeTabs } from '../parts/layout.tsx';
import { FilterChips, Name, useFilter } from '../parts/names.tsx';
import { SteerButton } from '../parts/steer.tsx';
import { StopsOn } from '../parts/stops.tsx';
import { TaskTable } from '../parts/tasks.tsx';
import { CallTotals, TaskTotals } from '../parts/totals.tsx';

const MOST_CHARTS = 24;

function MetricCard({
  series,
  label,
  markers,
}: {
  series: Series;
  label: string;
  markers: Marker[];
}): JSX.Element {
  const { from, to, query } = useRange();
  const { title, format } = describeMetric(series.metric);
  const note = (
    <>
      {label && <Name text={label} />}
      {series.state === 'firing' && <Badge tone="critical">Firing</Badge>}
      {series.state === 'insufficient_data' && <Badge>Learning</Badge>}
      <strong title={series.detector}>{format(series.observed)}</strong>
    </>
  );
  return (
    <Card title={title} note={note}>
      <Loaded data={useData<SeriesHistory>(`/v1/series/${series.id}/history`, query)}>
        {(history) => <BandChart series={history} {...{ from, to, markers }} height={150} />}
      </Loaded>
    </Card>
  );
}

function Metrics({ filter }: { filter: Scope }): JSX.Element {
  const { from, to } = useRange();
  const markers = useVersionMarkers(filter, from, to);
  const all = useData<SeriesList>('/v1/series', { customer: '', ...filter }).value?.series ?? [];
  const shown = all.toSorted((a, b) => rankOf(a.metric) - rankOf(b.metric)).slice(0, MOST_CHARTS);
  const labelOf = ({ scope }: Series): string =>
    Object.entries(scope)
      .filter(
        ([name, value]) =>
          (name === 'agent' && !filter.agent) || shown.some((other) => other.scope[name] !== value),
      )
      .map(([, value]) => value)
      .join(', ');
  return (
    <div class="columns thirds">
      {shown.map((series) => (
        <MetricCard key={series.id} {...{ series, markers }} label={labelOf(series)} />
      ))}
    </div>
  );
}

/** Compares the tasks since an open anomaly began, or else the latest ones, with those before. */
function TaskCosts({ filter, onset }: { filter: Scope; onset: string | undefined }): JSX.Element {
  const { from, to } = useRange();
  const recent = to - from > DAY ? DAY : HOUR;
  const turn = floorTo(onset ? Date.parse(onset) : to - recent, MINUTE);
  const start = formatTime(Math.min(from, floorTo(turn - 2 * recent, HOUR)));
  const before = useData<Distribution>('/v1/distribution', { ...filter, from: start, to: formatTime(turn) });
  const now = useData<Distribution>('/v1/distribution', { ...filter, from: formatTime(turn) });
  const label = onset ? 'Since the onset' : recent === DAY ? 'Last 24 hours' : 'Last hour';
  return (
    <Card title="Cost of a task, before and now">
      <Loaded data={now}>
        {({ buckets }) => (
          <Histograms
            samples={[
              { label: 'Before', color: 'series-other', buckets: before.value?.buckets ?? [] },
              { label, color: 'series-1', buckets },
            ]}
          />
        )}
      </Loaded>
    </Card>
  );
}

function OfTasks({ filter }: { filter: Scope }): JSX.Element {
  const range = useRange();
  const { anomalies = [] } =
    useData<AnomalyList>('/v1/anomalies', { ...filter, ...range.query, limit: 3 }).value ?? {};
  const dearest = useData<TaskList>('/v1/tasks', { ...filter, ...range.query, limit: 5 });
  return (
    <>
      <StopsOn scope={filter} />
      <TaskTotals filter={filter} />
      {anomalies.length > 0 && (
        <Card title="Anomalies" note={<a href={href('/anomalies', filter)}>All anomalies</a>}>
          <AnomalyRows anomalies={anomalies} />
        </Card>
      )}
      <div class="columns">
        <Card title="Spend by model" note={`per ${range.period}`}>
          <SpendChart timeline={range} filter={filter} by="model" />
        </Card>
        <TaskCosts filter={filter} onset={anomalies.find(isOpen)?.data.started_at} />
      </div>
      <div class="columns thirds">
        {['model', 'tool', 'customer', 'agent'].map(
          (by) => !(by in filter) && <Breakdown by={by} filter={filter} />,
        )}
      </div>
      <Metrics filter={filter} />
      <Card
        title="Dearest tasks"
        note={<a href={href('/tasks', { ...filter, range: range.name })}>All tasks</a>}
      >
        <Loaded data={dearest}>
          {({ tasks }) => (
            <TaskTable label="Dearest tasks" tasks={tasks} empty="No task ended in this range." />
          )}
        </Loaded>
      </Card>
    </>
  );
}

function OfCalls({ filter, kind }: { filter: Scope; kind: 'model' | 'tool' }): JSX.Element {
  const range = useRange();
  return (
    <>
      <CallTotals filter={filter} kind={kind} />
      <Card title="Calls" note={`per ${range.period}`}>
        <CallsChart timeline={range} filter={filter} kind={kind} />
      </Card>
      <div class="columns">
        {['agent', 'customer', 'version'].map(
          (by) => !(by in filter) && <Breakdown by={by} filter={filter} />,
        )}
      </div>
    </>
  );
}

export function Subject({ dimension }: { dimension: string }): JSX.Element {
  const { name } = useAddress().params;
  const within = useFilter();
  if (!name) throw new Error(`This address names no ${dimension}.`);
  const filter = { [dimension]: name, ...within };
  const kind = (['tool', 'model'] as const).find((candidate) => candidate in filter);
  const scope = Object.fromEntries(Object.entries(filter).filter(([, value]) => value !== ''));
  const tools = (
    <>
      {!kind && <SteerButton kind="silence" scope={scope} />}
      {!kind && <SteerButton kind="pause" scope={scope} />}
      <RangeTabs />
    </>
  );
  return (
    <Page
      title={name}
      above={
        <>
          <span class="muted">{capital(dimension)}</span> <FilterChips filter={within} />
        </>
      }
      tools={tools}
    >
      {kind ? <OfCalls filter={filter} kind={kind} /> : <OfTasks filter={filter} />}
    </Page>
  );
}
