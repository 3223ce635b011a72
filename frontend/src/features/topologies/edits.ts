import type { LayerDraft, LayerKind } from "../../api/types";
import { type Kinds, kindOf } from "../../components/layerNodes";

/** The layers after an edit, and the one to select. */
export type Edit = { layers: LayerDraft[]; selected?: string };

// A group or a target is no device, so these go between two layers in pairs.
const PAIRS = [
  ["volume_group", "linear_lv"],
  ["iscsi_target", "iscsi_initiator"],
  ["nvme_target", "nvme_initiator"],
  ["zpool", "zvol"],
  ["ext4", "file", "loop"],
];

const above = (layers: LayerDraft[], lower: LayerDraft) => layers.filter((each) => each.on.includes(lower.id));
const hasRoom = (layers: LayerDraft[], lower: LayerDraft, kinds: Kinds) =>
  above(layers, lower).length < kindOf(lower, kinds).most_above;

function freshId(layers: LayerDraft[], stem: string): string {
  for (let number = 1; ; number++) {
    const id = number === 1 ? stem : `${stem}${number}`;
    if (!layers.some((each) => each.id === id)) return id;
  }
}

function newLayer(layers: LayerDraft[], kind: LayerKind, beneath: LayerDraft[]): LayerDraft {
  const layer = { id: freshId(layers, kind.id_stem), kind: kind.kind, on: beneath.map((each) => each.id) };
  return kind.kind === "iscsi_target" && beneath[0]?.kind === "file" ? { ...layer, backstore: "fileio" } : layer;
}

/** Swaps every mention of a layer, the "lies on" choices of volumes included. */
function repoint(layers: LayerDraft[], from: string, to: string[]): LayerDraft[] {
  const swap = (ids: string[]) => ids.flatMap((id) => (id === from ? to : [id]));
  return layers.map((layer) => ({
    ...layer,
    on: swap(layer.on),
    ...(Array.isArray(layer.pvs) && { pvs: swap(layer.pvs) }),
    ...(layer.pv === from && { pv: to[0] ?? null }),
  }));
}

export const sourceKinds = (kinds: Kinds): LayerKind[] =>
  Object.values(kinds).filter((kind) => kind.fewest_beneath === 0);

export function addSource(layers: LayerDraft[], kind: LayerKind): Edit {
  const layer = newLayer(layers, kind, []);
  return { layers: [...layers, layer], selected: layer.id };
}

/** What could be built on `lower` as the stack stands. */
export function kindsOnTop(layers: LayerDraft[], lower: LayerDraft, kinds: Kinds): LayerKind[] {
  return hasRoom(layers, lower, kinds)
    ? Object.values(kinds).filter((kind) => kind.sits_on_kinds.includes(lower.kind))
    : [];
}

/** A group or an array takes every free layer of the same kind, which is nearly always what is wanted. */
export function addOnTop(layers: LayerDraft[], lower: LayerDraft, kind: LayerKind): Edit {
  const peers = layers.filter((each) => each.kind === lower.kind && above(layers, each).length === 0);
  const layer = newLayer(layers, kind, kind.most_beneath > 1 ? peers.slice(0, kind.most_beneath) : [lower]);
  return { layers: [...layers, layer], selected: layer.id };
}

/** The runs of layers that fit between `lower` and all that sits on it. */
export function runsBetween(layers: LayerDraft[], lower: LayerDraft, kinds: Kinds): LayerKind[][] {
  const uppers = above(layers, lower);
  const runs = [...Object.keys(kinds).map((kind) => [kind]), ...PAIRS].map((run) =>
    run.flatMap((kind) => kinds[kind] ?? []),
  );
  return runs.filter(([first, ...rest]) => {
    const last = rest.at(-1) ?? first;
    const fitsBelow = first?.sits_on_kinds.includes(lower.kind) && first.fewest_beneath <= 1;
    const fitsAbove =
      last &&
      uppers.length <= last.most_above &&
      uppers.every((upper) => kindOf(upper, kinds).sits_on_kinds.includes(last.kind));
    return uppers.length > 0 && fitsBelow && fitsAbove;
  });
}

export function insertAbove(layers: LayerDraft[], lower: LayerDraft, run: LayerKind[]): Edit {
  const added: LayerDraft[] = [];
  for (const kind of run) added.push(newLayer([...layers, ...added], kind, [added.at(-1) ?? lower]));
  const top = added.at(-1) ?? lower;
  return { layers: [...repoint(layers, lower.id, [top.id]), ...added], selected: top.id };
}

/** Another source beside this one, which joins the same group or array. */
export function addTwin(layers: LayerDraft[], source: LayerDraft, kinds: Kinds): Edit {
  const twin = { ...source, id: freshId(layers, kindOf(source, kinds).id_stem) };
  const joins = (layer: LayerDraft) =>
    layer.on.includes(source.id) && layer.on.length < kindOf(layer, kinds).most_beneath;
  return {
    layers: [...layers.map((layer) => (joins(layer) ? { ...layer, on: [...layer.on, twin.id] } : layer)), twin],
    selected: twin.id,
  };
}

/** Whether the layer and all on top of it can be copied beside themselves, as one more client's volume and export. */
export const canAddBranch = (layers: LayerDraft[], layer: LayerDraft, kinds: Kinds): boolean =>
  layer.on.length > 0 && layers.every((each) => !layer.on.includes(each.id) || hasRoom(layers, each, kinds));

export function addBranch(layers: LayerDraft[], root: LayerDraft, kinds: Kinds): Edit {
  const branch = new Set([root]);
  for (const each of branch) for (const upper of above(layers, each)) branch.add(upper);
  let copies: LayerDraft[] = [];
  const ids = new Map<string, string>();
  for (const layer of branch) {
    const id = freshId([...layers, ...copies], kindOf(layer, kinds).id_stem);
    ids.set(layer.id, id);
    copies.push({ ...layer, id });
  }
  for (const [from, to] of ids) copies = repoint(copies, from, [to]);
  return { layers: [...layers, ...copies], selected: copies[0]?.id };
}

/** What sat on the layer drops onto the one beneath, if it can sit there. */
export function remove(layers: LayerDraft[], gone: LayerDraft, kinds: Kinds): Edit {
  const [lower, ...others] = layers.filter((each) => gone.on.includes(each.id));
  const fits =
    lower &&
    others.length === 0 &&
    above(layers, gone).every((upper) => kindOf(upper, kinds).sits_on_kinds.includes(lower.kind));
  const rest = layers.filter((each) => each !== gone);
  return { layers: repoint(rest, gone.id, fits ? [lower.id] : []), selected: lower?.id };
}

/** What a layer could sit on without a cycle or a clash, and what it sits on now. */
export function footings(layers: LayerDraft[], layer: LayerDraft, kinds: Kinds): LayerDraft[] {
  const higher = new Set([layer]);
  for (const each of higher) for (const upper of above(layers, each)) higher.add(upper);
  const fits = (lower: LayerDraft) =>
    kindOf(layer, kinds).sits_on_kinds.includes(lower.kind) && !higher.has(lower) && hasRoom(layers, lower, kinds);
  return layers.filter((lower) => layer.on.includes(lower.id) || fits(lower));
}
