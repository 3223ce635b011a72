import type { Diagnosis, Direction, Schemas } from "../../api/types";

export const DIRECTIONS: Direction[] = ["read", "write"];
export const TITLES: Record<Direction, string> = { read: "Reads", write: "Writes" };

/** The server's id for disks that work side by side. */
const DISKS = "disks";

export type Band = { id: string; title: string; index: number };
export type Share = Schemas["TimeShare"];

const isLowest = ({ layers }: Diagnosis, id: string) =>
  layers.some((layer) => layer.id === id && layer.on.length === 0);

/** With the disks as one, as they are over time. */
export function sharesOf(diagnosis: Diagnosis, direction: Direction): Share[] {
  const all = diagnosis.waterfalls[direction] ?? [];
  const disks = all.filter(({ layer }) => isLowest(diagnosis, layer));
  const us = disks.reduce((sum, share) => sum + share.us, 0);
  const above = all.filter((share) => share.us > 0 && !disks.includes(share));
  return disks.length > 0 ? [...above, { layer: DISKS, us, includes_beneath: false }] : above;
}

/** From the top down. A layer keeps its colour in both directions, and in every chart. */
export function bandsOf(diagnosis: Diagnosis): Band[] {
  const shown = new Set(
    DIRECTIONS.flatMap((direction) => [
      ...sharesOf(diagnosis, direction),
      ...(diagnosis.over_time[direction] ?? []).flatMap((moment) => moment.steps),
    ]).map((share) => share.layer),
  );
  const disks = diagnosis.layers.filter(({ on }) => on.length === 0);
  const title = disks.length === 1 ? (disks[0]?.device ?? "") : `The ${disks.length} disks`;
  return [...diagnosis.layers.map(({ id, device }) => ({ id, title: device })), { id: DISKS, title }]
    .filter(({ id }) => shown.has(id))
    .map((band, index) => ({ ...band, index }));
}

/** Whether the kernel's ticks are too coarse to tell a layer's own time from none. */
export function isWithinNoise(diagnosis: Diagnosis, direction: Direction, share: Share): boolean {
  const figures = diagnosis.layers.find(({ id }) => id === share.layer)?.[direction];
  return !share.includes_beneath && (figures?.own_us ?? 0) < (figures?.own_within_us ?? 0);
}
