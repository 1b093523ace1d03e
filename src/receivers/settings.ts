import { z } from 'zod';

export const receiversSettings = z.record(z.string(), z.unknown()).prefault({ otlp: {} });
export type ReceiversSettings = z.output<typeof receiversSettings>;
