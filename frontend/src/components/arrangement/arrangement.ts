import type { Schemas } from "../../api/types";

export type Arrangement = Schemas["Arrangement-Output"];

export function freeName(wanted: string, taken: string[]): string {
  let name = wanted;
  for (let number = 2; taken.includes(name); number++) name = `${wanted} ${number}`;
  return name;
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
