import type { TaskFigures } from '../records/facts.ts';
import type { Charge } from './charges.ts';
import { addCharges, addRuns, blankFigures, widen } from './figures.ts';
import type { TaskShape } from './shapes.ts';

export interface Piece {
  task: TaskShape;
  charges: Charge[];
}

/**
 * Until the top span comes, a running task is loose calls and the sub-agents that have ended. But a batch job
 * also sends ended agents with no parent, and those are tasks of their own. So an agent is taken for a
 * sub-agent only on evidence. Gives the pieces of each running task, by the key of its progress.
 */
export function groupRunning(traceId: string, pieces: readonly Piece[]): Map<string, Piece[]> {
  const loose = pieces.filter(({ task }) => !task.top).map(({ task }) => task);
  const [main] = loose;
  const looseStart = main?.works[0]?.node.step.start ?? Infinity;
  const looseParents = new Set(
    loose.flatMap(({ works }) => works.map(({ node }) => node.root.step.parentId)),
  );
  const firstStartUnder = new Map<string, number>();
  for (const { task } of pieces) {
    const root = task.top?.node.root.step;
    if (root)
      firstStartUnder.set(
        root.parentId,
        Math.min(root.start, firstStartUnder.get(root.parentId) ?? Infinity),
      );
  }

  const keyOf = ({ top, marks, key }: TaskShape): string => {
    if (marks.taskId !== undefined) return `${traceId}:${marks.taskId}`;
    if (!top) return traceId;
    const { parentId } = top.node.root.step;
    const isSubagent =
      top.spawned || looseParents.has(parentId) || (firstStartUnder.get(parentId) ?? 0) >= looseStart;
    if (!isSubagent) return key;
    return main ? keyOf(main) : traceId;
  };
  const groups = new Map<string, Piece[]>();
  for (const piece of pieces) {
    const key = keyOf(piece.task);
    const group = groups.get(key);
    if (group) group.push(piece);
    else groups.set(key, [piece]);
  }
  return groups;
}

export function runningFigures(
  key: string,
  traceId: string,
  lead: TaskShape,
  pieces: readonly Piece[],
  failing?: Set<string>,
): TaskFigures {
  const figures = blankFigures(key, traceId, lead);
  const isAlone = pieces.length === 1 && lead.top !== undefined;
  // A sub-agent's name is not the task's.
  if (lead.top && !isAlone && lead.dimensions.service)
    figures.dimensions = { ...lead.dimensions, agent: lead.dimensions.service };
  const charges = pieces.flatMap((piece) => piece.charges);
  addCharges(
    figures,
    charges.sort((a, b) => a.work.node.step.start - b.work.node.step.start),
    failing,
  );
  figures.totals.spans = 0;
  for (const { task } of pieces) {
    if (isAlone && task.top) widen(figures, task.top.node);
    addRuns(figures, task.top && !isAlone ? [task.top, ...task.runs] : task.runs, isAlone ? 0 : 1);
    figures.totals.spans += task.nodes.length;
  }
  return figures;
}
