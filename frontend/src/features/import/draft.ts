import type { Item } from "../../api/types";
import { type Arrangement, freeName, reordered } from "../../components/arrangement/arrangement";

export type GivenFile = { name: string; digest: string; items: number };

/** With no arrangement, the server's suggestion stands. */
export type ImportDraft = { name: string; files: GivenFile[]; arrangement: Arrangement | null };

// With room for a number.
const LONGEST_NAME = 115;

/** Once the user has arranged things, a new file becomes a group of its own and leaves the rest alone. */
export function withFile(draft: ImportDraft, wanted: string, digest: string, items: Item[]): ImportDraft {
  const name = freeName(
    wanted.slice(-LONGEST_NAME),
    draft.files.map((file) => file.name),
  );
  const { arrangement } = draft;
  const group = arrangement?.groups.length ?? 0;
  const added = items.map((item) => ({ group: item.measured ? group : null, workload: item.workload, device: null }));
  return {
    ...draft,
    files: [...draft.files, { name, digest, items: items.length }],
    arrangement: arrangement && {
      ...arrangement,
      groups: items.length ? [...arrangement.groups, freeName(name, arrangement.groups)] : arrangement.groups,
      placements: [...arrangement.placements, ...added],
    },
  };
}

/** The file keeps its name and place. What the user arranged stands while it has as many items as before. */
export function withAmended(draft: ImportDraft, index: number, digest: string, items: Item[]): ImportDraft {
  const files = draft.files.map((file, at) => (at === index ? { ...file, digest, items: items.length } : file));
  return { ...draft, files, arrangement: draft.files[index]?.items === items.length ? draft.arrangement : null };
}

/** Groups that held only this file's items go with it. */
export function withoutFile(draft: ImportDraft, index: number): ImportDraft {
  const files = draft.files.toSpliced(index, 1);
  if (!draft.arrangement || files.length === 0) return { ...draft, files, arrangement: null };
  const start = draft.files.slice(0, index).reduce((sum, file) => sum + file.items, 0);
  const placements = [...draft.arrangement.placements];
  const removed = placements.splice(start, draft.files[index]?.items ?? 0);
  const holds = (among: typeof placements, group: number) => among.some((each) => each.group === group);
  const staying = [...draft.arrangement.groups.keys()].filter(
    (group) => holds(placements, group) || !holds(removed, group),
  );
  return {
    ...draft,
    files,
    arrangement: staying.length ? reordered({ ...draft.arrangement, placements }, staying) : null,
  };
}
