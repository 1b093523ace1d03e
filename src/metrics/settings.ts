import { z } from 'zod';

export const metricsSettings = z.strictObject({});
