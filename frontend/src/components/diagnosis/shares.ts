import type { Diagnosis, Direction, Schemas } from "../../api/types";
import { BACKDROP, FIRST_HOST_LINE } from "../../lib/colours";

export const DIRECTIONS: Direction[] = ["read", "write"];
export const TITLES: Record<Direction, string> = { read: "Reads", write: "Writes" };

/** The server's id for disks that work side by side. */
const DISKS = "disks";

export type Band = { id: string; title: string; index: number };
export type Share = Schemas["TimeShare"];

/** Time that may be in a layer or anywhere beneath it. In that layer's colour, it would read as the layer's own. */
const UNDIVIDED: Band = { id: "undivided", title: "Cannot be divided", index: BACKDROP };

/** The server's id for a moment's layers whose time cannot be told from none. It has the other grey. */
const TOO_LITTLE: Band = { id: "too little", title: "Too little to time", index: FIRST_HOST_LINE + 1 };

export const bandIdOf = (share: Share): string => (share.includes_beneath ? UNDIVIDED.id : share.layer);

const layerOf = ({ layers }: Diagnosis, share: Share) => layers.find(({ id }) => id === share.layer);

export function titleOf(diagnosis: Diagnosis, id: string): string {
  const named = diagnosis.layers.filter((layer) => (id === DISKS ? layer.on.length === 0 : layer.id === id));
  return named.length === 1 ? (named[0]?.device ?? "") : `The ${named.length} disks`;
}

/** Whether the kernel's ticks are too coarse to tell a layer's own time from none. */
export function isWithinNoise(diagnosis: Diagnosis, direction: Direction, share: Share): boolean {
  const figures = layerOf(diagnosis, share)?.[direction];
  return !share.includes_beneath && (figures?.own_us ?? 0) < (figures?.own_within_us ?? 0);
}

/** With the disks as one, as they are over time, and without layers that can have no time of their own. */
export function sharesOf(diagnosis: Diagnosis, direction: Direction): Share[] {
  const all = diagnosis.waterfalls[direction] ?? [];
  const disks = all.filter((share) => layerOf(diagnosis, share)?.on.length === 0);
  const us = disks.reduce((sum, share) => sum + share.us, 0);
  const above = all.filter(
    (share) => !disks.includes(share) && (share.us > 0 || isWithinNoise(diagnosis, direction, share)),
  );
  return disks.length > 0 ? [...above, { layer: DISKS, us, includes_beneath: false }] : above;
}

/** From the top down. A layer keeps its colour in both directions, and in every chart. */
export function bandsOf(diagnosis: Diagnosis): Band[] {
  const shown = new Set(
    DIRECTIONS.flatMap((direction) => [
      ...sharesOf(diagnosis, direction),
      ...(diagnosis.over_time[direction] ?? []).flatMap((moment) => moment.steps),
    ]).map(bandIdOf),
  );
  const ids = [...diagnosis.layers.map(({ id }) => id), DISKS].filter((id) => shown.has(id));
  return [...ids.map((id, index) => ({ id, index, title: titleOf(diagnosis, id) })), TOO_LITTLE, UNDIVIDED];
}
