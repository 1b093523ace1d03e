// Bills have millions of rows, which papaparse reads in half of csv-parse's time. Summary lines and limits use
// csv-parse, which gives each row's bytes and line number, so that one bad row can be named and passed over.
import { Readable } from 'node:stream';
import Papa from 'papaparse';
import { Failure } from '../../support/errors.ts';
import { plural } from '../../support/terminal.ts';
import { normalise } from '../lines/names.ts';
import { BadLine } from '../lines/row.ts';
import type { Statement } from './bill.ts';
import type { BillHeader } from './header.ts';
import { BadEarlierLine, BillTable, type Origin, type ReadContext, TooLarge } from './table.ts';

const MAX_PROBLEMS = 5;
const MAX_ROW_LENGTH = 1024 * 1024;

async function* textOf(
  chunks: AsyncIterable<Buffer>,
  onText: (length: number) => void,
): AsyncGenerator<string> {
  const decoder = new TextDecoder('utf-8', { fatal: true });
  for await (const chunk of chunks) {
    let text: string;
    try {
      text = decoder.decode(chunk, { stream: true });
    } catch {
      throw new Failure('it is not UTF-8 text; save the file as "CSV UTF-8"');
    }
    onText(text.length);
    if (text !== '') yield text;
  }
}

/** Reads the rows below `header`. A bill with a bad row would give a wrong gap, so any makes it throw a `Failure`. */
export async function readCsv(
  chunks: AsyncIterable<Buffer>,
  { layout, names, delimiter, second, line: above }: BillHeader,
  newline: '\n' | '\r',
  origin: Origin,
  context: ReadContext,
): Promise<Statement[]> {
  const repeated = names.find((name, place) => name !== '' && names.indexOf(name) < place);
  if (repeated !== undefined) throw new Failure(`two columns are named ${repeated}`);
  const newTable = (): BillTable => new BillTable(layout, names, delimiter === ';', context);
  const tables = [newTable()];
  let table = tables[0] as BillTable;
  const { width } = table;
  const problems = new Map<string, number>();
  let line = above;
  let unparsed = 0;

  function take(cells: string[]): void {
    const isOfOtherWidth =
      cells.length < width || (cells.length > names.length && cells.slice(names.length).join('').trim());
    if (isOfOtherWidth) {
      // A spreadsheet may drop the empty cells of an idle day.
      if (
        cells.length > names.length ||
        table.hasFigures(cells) ||
        cells.filter((cell) => cell.trim()).length > 4
      )
        throw new BadLine(`${plural(cells.length, 'cell')}, where the header has ${names.length}`);
      if (cells.length < 2) return;
    }
    // Two exports that were joined in one file may overlap.
    if (cells[1] === second && names.every((name, place) => name === normalise(cells[place] ?? '')))
      tables.push((table = newTable()));
    else table.add(cells, line);
  }

  const input = Readable.from(
    textOf(chunks, (length) => {
      if (unparsed > MAX_ROW_LENGTH) throw new Failure(`line ${line + 1}: a quote is not closed`);
      unparsed += length;
    }),
    { highWaterMark: 1 },
  );
  await new Promise<void>((resolve, reject) => {
    Papa.parse<string[]>(input, {
      delimiter,
      newline,
      chunk({ data, errors }, parser) {
        if (data.length > 0) unparsed = 0;
        const unclosed = errors.find(({ code }) => code === 'MissingQuotes');
        if (unclosed) problems.set('a quote is not closed', line + 1 + (unclosed.row ?? 0));
        for (const cells of unclosed ? [] : data) {
          line++;
          try {
            take(cells);
          } catch (error) {
            if (!(error instanceof BadLine)) throw error;
            if (!problems.has(error.message)) problems.set(error.message, line);
            if (problems.size >= MAX_PROBLEMS || error instanceof TooLarge) return parser.abort();
          }
        }
      },
      complete: () => resolve(),
      error: reject,
    });
  }).finally(() => input.destroy());

  if (problems.size > 0) throw new Failure([...problems].map(([message, at]) => `line ${at}: ${message}`));
  try {
    return tables.flatMap((part) => part.finish(origin));
  } catch (error) {
    throw error instanceof BadEarlierLine ? new Failure(`line ${error.line}: ${error.message}`) : error;
  }
}
