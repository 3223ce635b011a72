import type { LayerDraft, LayerKind, LayerOutline } from "../api/types";
import { counted, size } from "../lib/format";
import { messageAt, type Problem } from "../lib/problems";
import type { DiagramNode, Line } from "./StackDiagram";

export type Kinds = Record<string, LayerKind>;

export const byKind = (kinds: LayerKind[]): Kinds => Object.fromEntries(kinds.map((kind) => [kind.kind, kind]));

export function kindOf(layer: LayerDraft, kinds: Kinds): LayerKind {
  const kind = kinds[layer.kind];
  if (!kind) throw new Error(`There is no layer kind called ${layer.kind}.`);
  return kind;
}

export function draftTitle(layer: LayerDraft, layers: LayerDraft[], kinds: Kinds): string {
  const caption = (each: LayerDraft) => String(each.label ?? "").trim() || kindOf(each, kinds).title;
  const ambiguous = layers.some((other) => other.id !== layer.id && caption(other) === caption(layer));
  if (!ambiguous) return caption(layer);
  const numbered = new RegExp(`^${kindOf(layer, kinds).id_stem}(\\d*)$`).exec(layer.id);
  return numbered ? `${caption(layer)} ${numbered[1] || 1}` : `${caption(layer)} (${layer.id})`;
}

const NUMBERED: Record<string, string> = { iscsi_lun: "LUN ", nvme_namespace: "namespace " };

export function outlineLines(outline: LayerOutline, showHost: boolean): Line[] {
  const name = outline.binds === "directory" ? outline.binding : outline.binding?.split("/").at(-1);
  const binding = name && `${NUMBERED[outline.binds ?? ""] ?? ""}${name}`;
  const facts = [
    outline.size_bytes && outline.binds !== "address" && size(outline.size_bytes),
    outline.usable_members && `${outline.usable_members} usable`,
    binding,
    showHost && `on ${outline.host}`,
  ];
  const lines: Line[] = [
    { text: facts.filter(Boolean).join(" · ") || (outline.binds ? "chosen at launch" : "sized at launch") },
  ];
  if (outline.failures_survived === 0) lines.push({ text: "One lost disk loses it all", tone: "caution" });
  else if (outline.failures_survived) lines.push({ text: `${counted(outline.failures_survived, "disk")} may fail` });
  return lines;
}

export const spansHosts = (outlines: LayerOutline[]): boolean => new Set(outlines.map((each) => each.host)).size > 1;

/** `problems` have paths that start at the list of layers. */
export function draftNodes(
  layers: LayerDraft[],
  kinds: Kinds,
  outlines: LayerOutline[],
  problems: Problem[],
): DiagramNode[] {
  return layers.map((layer, index) => {
    const outline = outlines.find((each) => each.id === layer.id && each.kind === layer.kind);
    const problem = messageAt(problems, index);
    const lines: Line[] = outline ? outlineLines(outline, spansHosts(outlines)) : [{ text: layer.id }];
    return {
      ...kindOf(layer, kinds),
      id: layer.id,
      on: layer.on,
      title: outline?.title ?? draftTitle(layer, layers, kinds),
      lines: problem ? [{ text: problem, tone: "error" }] : lines,
    };
  });
}

/** Its kinds of layer, each with its count. */
export function describeStack(layers: { kind: string }[], kinds: Kinds): string {
  const counts = new Map<string, number>();
  for (const { kind } of layers) {
    const title = kinds[kind]?.title ?? kind;
    counts.set(title, (counts.get(title) ?? 0) + 1);
  }
  return [...counts].map(([title, count]) => (count > 1 ? `${title} × ${count}` : title)).join(", ");
}
