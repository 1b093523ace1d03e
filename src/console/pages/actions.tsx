import type { JSX } from 'preact';
import type { ActionList, RecordedAction, SilenceList } from '../../view/shapes/anomalies.ts';
import { href } from '../lib/address.ts';
import { useData } from '../lib/data.ts';
import { Card, Loaded, Page } from '../parts/layout.tsx';
import { Chips, Name, When } from '../parts/names.tsx';
import { SteerButton, WORDS } from '../parts/steer.tsx';
import { type Column, Pager, Table, usePage } from '../parts/table.tsx';

const COMMON: Column<RecordedAction>[] = [
  {
    title: 'Applies to',
    cell: ({ anomaly, scope = {} }) =>
      anomaly ? (
        <a href={href(`/anomalies/${anomaly}`)}>Anomaly {anomaly.slice(0, 8)}</a>
      ) : (
        <Chips scope={scope} />
      ),
  },
  { title: 'By', cell: ({ by }) => <Name text={by} /> },
  { title: 'Reason', kind: 'prose', minor: true, cell: ({ reason }) => reason || '–' },
];

export function Actions(): JSX.Element {
  const silences = useData<SilenceList>('/v1/silences', usePage('silences'));
  const actions = useData<ActionList>('/v1/actions', usePage());
  return (
    <Page
      title="Actions"
      tools={
        <>
          <SteerButton kind="silence" />
          <SteerButton kind="pause" />
        </>
      }
    >
      <Card title="Silences in force">
        <Loaded data={silences}>
          {(list) => (
            <>
              <Table
                label="Silences in force"
                empty="Nothing is silenced."
                rows={list.silences}
                columns={[
                  ...COMMON,
                  { title: 'Ends', cell: ({ until }) => <When time={until} /> },
                  {
                    title: 'Lift',
                    kind: 'figure',
                    cell: ({ scope }) => <SteerButton kind="unsilence" scope={scope} />,
                  },
                ]}
              />
              <Pager next={list.next_offset} parameter="silences" />
            </>
          )}
        </Loaded>
      </Card>
      <Card title="Who did what">
        <Loaded data={actions}>
          {(list) => (
            <>
              <Table
                label="Who did what"
                empty="Nobody has acted yet."
                rows={list.actions}
                columns={[
                  { title: 'Action', cell: ({ action }) => <strong>{WORDS[action].done}</strong> },
                  ...COMMON,
                  { title: 'When', cell: ({ time }) => <When time={time} /> },
                ]}
              />
              <Pager next={list.next_offset} />
            </>
          )}
        </Loaded>
      </Card>
    </Page>
  );
}
