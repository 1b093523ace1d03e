/** A name as Prometheus and Alertmanager allow it. Names that begin with two underscores are theirs. */
export function labelName(name: string): string {
  return name.replace(/\W/g, '_').replace(/^(?=\d|$)|^_+/, '_');
}
