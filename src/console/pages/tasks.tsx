import type { JSX } from 'preact';
import type { TaskList } from '../../view/shapes/tasks.ts';
import { useAddress } from '../lib/address.ts';
import { useData } from '../lib/data.ts';
import { useRange } from '../lib/ranges.ts';
import { Card, Loaded, Page, RangeTabs, Tabs } from '../parts/layout.tsx';
import { FilterChips, useFilter } from '../parts/names.tsx';
import { Pager, usePage } from '../parts/table.tsx';
import { TaskTable } from '../parts/tasks.tsx';

const LISTS = { dearest: 'Dearest', failed: 'Failed', running: 'Running now' };

export function Tasks(): JSX.Element {
  const { list = 'dearest' } = useAddress().params;
  const filter = useFilter();
  const range = useRange();
  const isRunning = list === 'running';
  const which = isRunning
    ? { state: 'running' }
    : { ...range.query, outcome: list === 'dearest' ? undefined : list };
  const data = useData<TaskList>('/v1/tasks', { ...filter, ...which, ...usePage() });
  const tools = (
    <>
      <FilterChips filter={filter} />
      <Tabs name="list" current={list} choices={LISTS} />
      {!isRunning && <RangeTabs />}
    </>
  );
  return (
    <Page title="Tasks" tools={tools}>
      <Card
        title="The dearest first"
        note={isRunning ? 'Spend so far. Agent and customer may be known only at the end.' : range.label}
      >
        <Loaded data={data}>
          {({ tasks, next_offset }) => (
            <>
              <TaskTable
                label="Tasks"
                tasks={tasks}
                empty={isRunning ? 'No task is running.' : 'No such task ended in this range.'}
              />
              <Pager next={next_offset} />
            </>
          )}
        </Loaded>
      </Card>
    </Page>
  );
}
