import { Alert, Stack } from "@mantine/core";
import type { Fields, LayerDraft } from "../api/types";
import { messageAt, type Problem } from "../lib/problems";
import { draftTitle, type Kinds, kindOf } from "./layerNodes";
import { Warnings } from "./Page";
import { SchemaForm } from "./SchemaForm";

type Props = {
  layer: LayerDraft;
  layers: LayerDraft[];
  kinds: Kinds;
  problems: Problem[];
  warnings?: string[];
  understood?: Fields;
  onChange: (key: string, value: unknown) => void;
};

function devicesOfItsGroup(layer: LayerDraft, layers: LayerDraft[]): LayerDraft[] {
  let reached: LayerDraft | undefined = layer;
  // Bounded, since a draft may hold a cycle.
  for (let steps = 0; reached && reached.kind !== "volume_group" && steps < layers.length; steps++) {
    const lower: string | undefined = reached.on[0];
    reached = layers.find((each) => each.id === lower);
  }
  return layers.filter((each) => reached?.on.includes(each.id));
}

export function LayerSettings({ layer, layers, kinds, problems, warnings = [], understood, onChange }: Props) {
  const general = messageAt(problems, "kind") ?? messageAt(problems, "id");
  return (
    <Stack gap="sm">
      {general && <Alert color="red">{general}</Alert>}
      <SchemaForm
        schema={kindOf(layer, kinds).settings_schema}
        value={layer}
        omit={["kind", "id", "on"]}
        problems={problems}
        understood={understood}
        choices={devicesOfItsGroup(layer, layers).map((each) => ({
          value: each.id,
          label: draftTitle(each, layers, kinds),
        }))}
        onChange={onChange}
      />
      <Warnings warnings={warnings} />
    </Stack>
  );
}
