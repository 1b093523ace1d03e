import type { JSX } from 'preact';
import type { Scope } from '../../core/records/dimensions.ts';
import { formatCost, formatRemainder } from '../../core/records/omissions.ts';
import type { Figures } from '../../storage/view/shapes/report.ts';
import { href } from '../lib/address.ts';
import { type PartialReport, useReport } from '../lib/data.ts';
import { compact, count, percent, share } from '../lib/format.ts';
import { useRange } from '../lib/ranges.ts';
import { Loaded, Notes, type Stat, Stats } from './layout.tsx';
import { OmissionsNotice } from './omissions.tsx';
import { costOf, taskCostOf } from './tasks.tsx';

export const HEADLINE = [
  'cost_usd',
  'cost_per_completed_task_usd',
  'tasks',
  'completed',
  'interrupted',
] as const;

/** A task that its user cancelled is no failure. */
export function completionRate({
  completed,
  tasks,
  interrupted,
}: Pick<Figures, 'completed' | 'tasks' | 'interrupted'>): number | null {
  return share(completed, tasks - interrupted);
}

type Earnings = PartialReport<'revenue_usd' | 'margin_usd'>['totals'];

export function Margin({ of }: { of: Earnings }): JSX.Element {
  if (of.revenue_usd === null) return <>–</>;
  return <span class={(of.margin_usd ?? 0) < 0 ? 'critical' : ''}>{formatRemainder(of.margin_usd, of)}</span>;
}

/** Nothing where no revenue applies. It leads to the customers with the lowest margin. */
export function marginStat(totals: Earnings, filter: Scope): Stat | false {
  const customers = href('/spend', { ...filter, by: 'customer', sort: 'margin_usd' });
  return (
    typeof totals.revenue_usd === 'number' && {
      label: 'Margin',
      value: <Margin of={totals} />,
      note: (
        <>
          on {formatCost(totals.revenue_usd, { estimated: totals.estimated })} of revenue
          {!('customer' in filter) && (
            <div>
              <a href={customers}>Lowest by customer</a>
            </div>
          )}
        </>
      ),
    }
  );
}

/** The headline figures of whole tasks. */
export function TaskTotals({ filter }: { filter: Scope }): JSX.Element {
  const range = useRange();
  const query = { ...range.query, ...filter };
  const fields = [...HEADLINE, 'failed', 'failed_cost_usd', 'task_cost_p95_usd', 'model_calls'] as const;
  const headline = useReport(fields, query);
  // Rates by customer need every customer's spend, which the other figures should not wait for.
  const earnings = useReport(['revenue_usd', 'margin_usd'], query);
  return (
    <Loaded
      data={{
        ...headline,
        loading: headline.loading || earnings.loading,
        error: headline.error ?? earnings.error,
      }}
    >
      {({ totals, notes }) => (
        <>
          <Notes notes={notes} />
          <OmissionsNotice of={totals} />
          <Stats
            stats={[
              {
                label: 'Spend',
                value: costOf(totals),
                note: range.label,
              },
              {
                label: 'Cost per completed task',
                value: taskCostOf(totals.cost_per_completed_task_usd, totals, totals.completed),
                note: `p95 of tasks ${taskCostOf(totals.task_cost_p95_usd, totals, totals.tasks)}`,
              },
              {
                label: 'Tasks',
                value: count(totals.tasks),
                note: `${compact(totals.model_calls)} model ${totals.model_calls === 1 ? 'call' : 'calls'}`,
              },
              {
                label: 'Completion rate',
                value: percent(completionRate(totals)),
                note:
                  totals.failed === 0
                    ? 'none failed'
                    : `${taskCostOf(totals.failed_cost_usd, totals, totals.failed)} spent on ${count(totals.failed)} failed`,
              },
              earnings.value !== undefined && marginStat(earnings.value.totals, filter),
            ]}
          />
        </>
      )}
    </Loaded>
  );
}

/** The headline figures of one model's or tool's calls. */
export function CallTotals({ filter, kind }: { filter: Scope; kind: 'model' | 'tool' }): JSX.Element {
  const range = useRange();
  const [calls, errors] = [`${kind}_calls`, `${kind}_errors`] as const;
  const fields = ['cost_usd', 'input_tokens', 'output_tokens', calls, errors] as const;
  return (
    <Loaded data={useReport(fields, { ...range.query, ...filter })}>
      {({ totals, notes }) => (
        <>
          <Notes notes={notes} />
          <OmissionsNotice of={totals} />
          <Stats
            stats={[
              { label: 'Calls', value: count(totals[calls]), note: range.label },
              {
                label: 'Failed',
                value: percent(share(totals[errors], totals[calls])),
                note: `${count(totals[errors])} of them`,
              },
              {
                label: 'Spend',
                value: costOf(totals),
                note: kind === 'tool' ? 'the tool’s own price' : undefined,
              },
              kind === 'model' && {
                label: 'Input tokens',
                value: compact(totals.input_tokens),
                note: `${compact(totals.output_tokens)} output`,
              },
            ]}
          />
        </>
      )}
    </Loaded>
  );
}
