import type { Fields, LayerDraft } from "../../api/types";
import { same } from "../../lib/same";
import { type RunDraft, scaleOf } from "./draft";

const changes = (before: Fields, after: Fields): Fields =>
  Object.fromEntries(Object.entries(after).filter(([key, value]) => !same(value, before[key])));

function rescaledLayers(own: LayerDraft[], before: LayerDraft[], after: LayerDraft[]): LayerDraft[] {
  const twin = (layers: LayerDraft[], { id, kind }: LayerDraft) =>
    layers.find((each) => each.id === id && each.kind === kind);
  const merged = (layer: LayerDraft) => ({ ...layer, ...changes(twin(before, layer) ?? {}, twin(after, layer) ?? {}) });
  if (before.length === after.length) return own.map(merged);
  return after.map((layer) => merged(twin(own, layer) ?? layer));
}

/** Makes in the draft only those changes that other parameters made in its template, so that edits stay. */
export function rescaled(draft: RunDraft, before: RunDraft, after: RunDraft): Partial<RunDraft> {
  const scale = changes(scaleOf(before.workloads), scaleOf(after.workloads));
  return {
    topology:
      before.topology.name === after.topology.name
        ? {
            ...draft.topology,
            layers: rescaledLayers(draft.topology.layers, before.topology.layers, after.topology.layers),
          }
        : after.topology,
    layouts: draft.layouts && after.layouts,
    workloads: draft.workloads.map((each) => ({ ...each, ...scale })),
    sync: draft.sync && { ...draft.sync, ...changes(before.sync ?? {}, after.sync ?? {}) },
    contention: draft.contention && {
      ...draft.contention,
      ...changes(before.contention ?? {}, after.contention ?? {}),
    },
    sweep: draft.sweep && { ...draft.sweep, ...changes(before.sweep ?? {}, after.sweep ?? {}) },
  };
}
