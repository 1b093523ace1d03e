import { z } from 'zod';

export const clusterSettings = z.strictObject({});
