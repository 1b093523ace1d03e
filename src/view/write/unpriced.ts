import type { Database, Statement } from 'better-sqlite3';
import type { UnpricedCall } from '../../core/records/step.ts';
import { encode } from '../../core/records/codec.ts';

/** Keeps the calls that wait for a price. */
export class UnpricedWriter {
  readonly #put: Statement<[string, number, Buffer]>;
  readonly #delete: Statement<[string]>;

  constructor(database: Database) {
    this.#put = database.prepare('replace into view_unpriced values (?, ?, ?)');
    this.#delete = database.prepare('delete from view_unpriced where call = ?');
  }

  put(call: UnpricedCall): void {
    if (call.gone) this.#delete.run(call.key);
    else this.#put.run(call.key, call.end, encode(call));
  }
}
