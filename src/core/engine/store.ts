/**
 * Values are plain data: objects, arrays, `Map`, `Set` and typed arrays, but no class or function.
 * `get` may hand back the live value; after changing it, `put` it again or the change can be lost.
 */
export interface Table<Value> {
  get(key: string): Value | undefined;
  put(key: string, value: Value): void;
  delete(key: string): void;
}

export interface Timer {
  operator: string;
  key: string;
  at: number;
}

/** The state of one shard of one stage. Each operator has at most one timer for each key. */
export interface Store {
  table<Value>(name: string): Table<Value>;
  /**
   * For many keys that are each used seldom. A store that saves a value calls `pack`, keeps nothing in memory,
   * and gives those bytes from then on. Bytes may also be put.
   */
  packedTable<Value>(name: string, pack: (value: Value) => Uint8Array): Table<Value | Uint8Array>;
  /** Replaces the key's timer; `undefined` cancels it. */
  setTimer(operator: string, key: string, at: number | undefined): void;
  /** Removes and returns the first timer due by `time`, in order of time, operator and key. */
  takeTimer(time: number): Timer | undefined;
}
