import { z } from 'zod';
import type { Problem } from '../core/fields.ts';
import type { Stream } from './record.ts';

export const exportersSettings = z
  .record(
    z.string(),
    z.object({ enabled: z.boolean().default(true), stream: z.custom<Stream>().default('anomalies') }),
  )
  .prefault({ terminal: {} });
export type ExportersSettings = z.output<typeof exportersSettings>;

export function checkExporters(_settings: ExportersSettings, _dimensions: readonly string[]): Problem[] {
  return [];
}
