import type { Fields, LayerDraft, WorkloadDraft } from "../../api/types";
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

/** One that was added follows only while it has the template's scale, as a preset has. Any other has its own. */
function rescaledWorkload(own: WorkloadDraft, before: WorkloadDraft[], after: WorkloadDraft[]): WorkloadDraft {
  const [was, is] = [before, after].map((workloads) => workloads.find(({ name }) => name === own.name));
  if (was && is) return { ...own, ...changes(was, is) };
  return same(scaleOf([own]), scaleOf(before)) ? { ...own, ...scaleOf(after) } : own;
}

/** The template's own follow it, unless they were edited or removed. */
function rescaledObjectives(draft: RunDraft, before: RunDraft, after: RunDraft): RunDraft["objectives"] {
  return draft.objectives?.map(
    (own) => after.objectives?.[before.objectives?.findIndex((each) => same(each, own)) ?? -1] ?? own,
  );
}

/** Makes in the draft only those changes that other parameters made in its template, so that edits stay. */
export function rescaled(draft: RunDraft, before: RunDraft, after: RunDraft): Partial<RunDraft> {
  return {
    topology:
      before.topology.name === after.topology.name
        ? {
            ...draft.topology,
            layers: rescaledLayers(draft.topology.layers, before.topology.layers, after.topology.layers),
          }
        : after.topology,
    layouts: draft.layouts && after.layouts,
    workloads: draft.workloads.map((each) => rescaledWorkload(each, before.workloads, after.workloads)),
    objectives: rescaledObjectives(draft, before, after),
    sync: draft.sync && { ...draft.sync, ...changes(before.sync ?? {}, after.sync ?? {}) },
    contention: draft.contention && {
      ...draft.contention,
      ...changes(before.contention ?? {}, after.contention ?? {}),
    },
    sweep: draft.sweep && { ...draft.sweep, ...changes(before.sweep ?? {}, after.sweep ?? {}) },
  };
}
