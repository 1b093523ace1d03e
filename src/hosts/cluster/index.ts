import type { Config } from '../../config/schema.ts';
import type { Host, HostContext } from '../host.ts';

export async function startClusterHost(_config: Config, _context: HostContext): Promise<Host> {
  throw new Error('Not built yet.');
}
