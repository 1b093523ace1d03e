import { z } from 'zod';
import { duration } from '../fields.ts';

export const tasksSettings = z.strictObject({ idle_timeout: duration.prefault('15m') });
