import type { ComponentChildren, JSX } from 'preact';
import { useAddress, withParams } from '../lib/address.ts';
import { Empty } from './layout.tsx';

export const PAGE_SIZE = 50;

export interface Column<Row> {
  title: string;
  cell: (row: Row) => ComponentChildren;
  /** Figures are set right, and prose wraps. */
  kind?: 'figure' | 'prose';
  /** Left out at the width of a phone. */
  minor?: boolean;
  total?: ComponentChildren;
}

interface TableProps<Row> {
  label: string;
  rows: readonly Row[];
  columns: (Column<NoInfer<Row>> | false)[];
  empty: string;
}

const classOf = <Row,>({ kind, minor }: Column<Row>): string => `${kind ?? ''} ${minor ? 'minor' : ''}`;

export function Table<Row>({ label, rows, empty, ...props }: TableProps<Row>): JSX.Element {
  const columns = props.columns.filter((column) => column !== false);
  if (rows.length === 0) return <Empty>{empty}</Empty>;
  return (
    <div class="scroller" role="group" aria-label={label} tabIndex={0}>
      <table>
        <thead>
          <tr>
            {columns.map((column) => (
              <th scope="col" class={classOf(column)}>
                {column.title}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr>
              {columns.map((column) => (
                <td class={classOf(column)}>{column.cell(row)}</td>
              ))}
            </tr>
          ))}
        </tbody>
        {columns.some(({ total }) => total !== undefined) && (
          <tfoot>
            <tr>
              {columns.map((column) => (
                <td class={classOf(column)}>{column.total}</td>
              ))}
            </tr>
          </tfoot>
        )}
      </table>
    </div>
  );
}

/** The page of a list that the address asks for. A view with several lists names a parameter for each. */
export function usePage(
  parameter = 'offset',
  limit = PAGE_SIZE,
): { limit: number; offset: string | undefined } {
  return { limit, offset: useAddress().params[parameter] };
}

export function Pager(props: {
  next: number | null;
  parameter?: string;
  limit?: number;
}): JSX.Element | null {
  const { next, parameter = 'offset', limit = PAGE_SIZE } = props;
  const offset = Number(usePage(parameter).offset ?? 0);
  if (next === null && offset === 0) return null;
  return (
    <div class="row pager">
      <span class="muted">Page {Math.ceil(offset / limit) + 1}</span>
      {offset > 0 && (
        <a class="button" href={withParams({ [parameter]: Math.max(0, offset - limit) || undefined })}>
          Previous
        </a>
      )}
      {next !== null && (
        <a class="button" href={withParams({ [parameter]: next })}>
          Next
        </a>
      )}
    </div>
  );
}
