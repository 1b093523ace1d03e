import { z } from 'zod';
import { duration } from '../fields.ts';

export const rollupSettings = z.strictObject({ lateness: duration.prefault('15s') });
