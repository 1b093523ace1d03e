import { z } from 'zod';
import type { Problem } from '../fields.ts';

export const detectorsSettings = z.record(z.string(), z.unknown());
export type DetectorsSettings = z.output<typeof detectorsSettings>;

export function checkDetectors(_settings: DetectorsSettings, _dimensions: readonly string[]): Problem[] {
  return [];
}
