/** Call first in a test that needs a real part. Without the part it skips loudly, or in CI fails. */
export function need(context, present, what) {
  if (present) return;
  if (process.env.CI) throw new Error(`CI must have ${what}.`);
  console.warn(`SKIPPED "${context.task.name}": it needs ${what}.`);
  context.skip();
}
