import type { DiagramNode } from "./StackDiagram";

const MOST_BRANCHES = 4;
const BRANCHES_KEPT = 2;

/** From `first` up, while each node has one on it that sits on nothing else. Empty if the branch forks or joins. */
function branchFrom(first: DiagramNode, nodes: DiagramNode[]): DiagramNode[] {
  const branch = [first];
  for (const node of branch) {
    const uppers = nodes.filter(({ on }) => on.includes(node.id));
    if (node.on.length > 1 || uppers.length > 1 || branch.length > nodes.length) return [];
    branch.push(...uppers);
  }
  return branch;
}

/** Of many branches on one layer, keeps the first few and any that needs a look. One node stands for the rest. */
export function foldBranches(nodes: DiagramNode[], selected?: string): DiagramNode[] {
  const needsLook = ({ id, lines }: DiagramNode) => id === selected || lines.some(({ tone }) => tone === "error");
  let shown = nodes;
  for (const lower of nodes) {
    const branches = nodes
      .filter(({ on }) => on.includes(lower.id))
      .map((first) => branchFrom(first, nodes))
      .filter((branch) => branch.length > 0);
    const folded = branches.slice(BRANCHES_KEPT).filter((branch) => !branch.some(needsLook));
    const [first, last] = [folded[0]?.at(-1), folded.at(-1)?.at(-1)];
    if (branches.length <= MOST_BRANCHES || folded.length < 2 || !first || !last) continue;
    const rest: DiagramNode = {
      id: `more on ${lower.id}`,
      title: `${folded.length} more`,
      on: [lower.id],
      family: first.family,
      measurable: false,
      lines: [{ text: `${first.title} to ${last.title}` }],
    };
    shown = [...shown.filter((node) => !folded.flat().includes(node)), rest];
  }
  return shown;
}
