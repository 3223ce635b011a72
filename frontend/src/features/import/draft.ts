import type { Item, Schemas } from "../../api/types";

export type Arrangement = Schemas["Arrangement-Output"];
export type GivenFile = { name: string; digest: string; items: number };

/** With no arrangement, the server's suggestion stands. */
export type ImportDraft = { name: string; files: GivenFile[]; arrangement: Arrangement | null };

export function freeName(wanted: string, taken: string[]): string {
  let name = wanted;
  for (let number = 2; taken.includes(name); number++) name = `${wanted} ${number}`;
  return name;
}

/** Once the user has arranged things, a new file becomes a group of its own and leaves the rest alone. */
export function withFile(draft: ImportDraft, name: string, digest: string, items: Item[]): ImportDraft {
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

export function withoutFile(draft: ImportDraft, index: number): ImportDraft {
  const start = draft.files.slice(0, index).reduce((sum, file) => sum + file.items, 0);
  const files = draft.files.toSpliced(index, 1);
  const arrangement = files.length ? draft.arrangement : null;
  const placements = arrangement?.placements.toSpliced(start, draft.files[index]?.items ?? 0) ?? [];
  return { ...draft, files, arrangement: arrangement && { ...arrangement, placements } };
}

/** `order` lists the old places of the groups that stay. Items keep their group, or are left out with it. */
export function reordered(arrangement: Arrangement, order: number[]): Arrangement {
  return {
    ...arrangement,
    groups: order.map((index) => arrangement.groups[index] ?? ""),
    placements: arrangement.placements.map((each) => {
      const group = order.indexOf(each.group ?? -1);
      return { ...each, group: group < 0 ? null : group };
    }),
  };
}
