import { z } from 'zod';
import type { Problem } from '../fields.ts';

export const budgetsSettings = z.record(z.string(), z.unknown());
export const breakersSettings = z.record(z.string(), z.unknown());

export function checkBudgets(_sections: object, _dimensions: readonly string[]): Problem[] {
  return [];
}
