import { z } from 'zod';

export const genaiSettings = z.strictObject({ dimensions: z.record(z.string(), z.unknown()).default({}) });
export type GenaiSettings = z.output<typeof genaiSettings>;
