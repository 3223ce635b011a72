import type { Finding } from "../../api/types";

const IN_VIEW = 4;
const FEWEST_IN_VIEW = 2;
// Beside an answer, the chart says enough of these.
const UNSETTLED = ["too-little-evidence", "inconclusive"];

export type FindingGroup = { workload: string | null; shown: Finding[]; folded: Finding[] };

/** The server ranks them. The first leads, and the workloads follow in the order of their weightiest finding. */
export function groupFindings(ranked: Finding[]): FindingGroup[] {
  const rest = ranked.slice(1);
  const workloads = [...new Set(ranked.map(({ workload }) => workload))];
  const groups = workloads
    .map((workload) => ({ workload, own: rest.filter((finding) => finding.workload === workload) }))
    .filter(({ own }) => own.length > 0);
  const isSettled = ranked.some(({ tone }) => tone === "worse" || tone === "better");
  const room = Math.max(FEWEST_IN_VIEW, Math.floor(IN_VIEW / groups.length));
  return groups.map(({ workload, own }) => {
    const telling = own.filter(({ code }) => !(isSettled && UNSETTLED.includes(code)));
    const shown = telling.filter(({ tone }, index) => index < room || tone === "invalid" || own.length === room + 1);
    return { workload, shown, folded: own.filter((finding) => !shown.includes(finding)) };
  });
}
