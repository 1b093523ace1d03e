import { z } from 'zod';

export const retentionSettings = z.strictObject({});
