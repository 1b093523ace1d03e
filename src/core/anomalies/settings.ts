import { z } from 'zod';

export const anomaliesSettings = z.strictObject({});
