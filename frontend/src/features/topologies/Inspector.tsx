import { Button, Divider, Group, NativeSelect, Stack } from "@mantine/core";
import type { LayerDraft, Schemas } from "../../api/types";
import { LayerSettings } from "../../components/LayerSettings";
import { draftTitle, type Kinds, kindOf } from "../../components/layerNodes";
import { Section } from "../../components/Page";
import { Choices } from "../../components/SchemaForm";
import { messageAt, under } from "../../lib/problems";
import {
  addBranch,
  addOnTop,
  addTwin,
  canAddBranch,
  type Edit,
  footings,
  insertAbove,
  kindsOnTop,
  remove,
  runsBetween,
} from "./edits";
import { KindMenu } from "./KindMenu";

type Props = {
  layer: LayerDraft;
  layers: LayerDraft[];
  kinds: Kinds;
  check?: Schemas["TopologyCheck"];
  onEdit: (edit: Edit, field?: string) => void;
};

export function Inspector({ layer, layers, kinds, check, onEdit }: Props) {
  const kind = kindOf(layer, kinds);
  const problems = under(check?.problems ?? [], "layers", layers.indexOf(layer));
  const change = (key: string, value: unknown) =>
    onEdit(
      { layers: layers.map((each) => (each === layer ? { ...layer, [key]: value } : each)), selected: layer.id },
      `${layer.id}.${key}`,
    );
  const choices = footings(layers, layer, kinds).map((each) => ({
    value: each.id,
    label: draftTitle(each, layers, kinds),
  }));
  const footing = { label: "Sits on", error: messageAt(problems, "on") };
  return (
    <Section title={draftTitle(layer, layers, kinds)} lead={kind.summary}>
      <Stack gap="sm">
        <Group gap={6}>
          <KindMenu
            label="Add on top"
            variant="light"
            runs={kindsOnTop(layers, layer, kinds).map((each) => [each])}
            onPick={([picked]) => picked && onEdit(addOnTop(layers, layer, picked))}
          />
          <KindMenu
            label="Insert above"
            runs={runsBetween(layers, layer, kinds)}
            onPick={(run) => onEdit(insertAbove(layers, layer, run))}
          />
          {layer.on.length === 0 && kind.fewest_beneath === 0 && (
            <Button size="xs" variant="default" onClick={() => onEdit(addTwin(layers, layer, kinds))}>
              Add another
            </Button>
          )}
          {canAddBranch(layers, layer, kinds) && (
            <Button
              size="xs"
              variant="default"
              title="Copies this layer and all on top of it"
              onClick={() => onEdit(addBranch(layers, layer, kinds))}
            >
              Add another
            </Button>
          )}
          <Button size="xs" variant="default" ml="auto" onClick={() => onEdit(remove(layers, layer, kinds))}>
            Remove
          </Button>
        </Group>
        <Divider />
        {kind.most_beneath > 1 ? (
          <Choices {...footing} choices={choices} value={layer.on} onChange={(ids) => change("on", ids)} />
        ) : (
          (choices.length > 0 || footing.error) && (
            <NativeSelect
              {...footing}
              data={[
                { value: "", label: kind.fewest_beneath ? "Choose a layer" : "A directory, chosen at launch" },
                ...choices,
              ]}
              value={layer.on[0] ?? ""}
              onChange={({ target }) => change("on", target.value ? [target.value] : [])}
            />
          )
        )}
        <LayerSettings
          key={layer.id}
          layer={layer}
          layers={layers}
          kinds={kinds}
          problems={problems}
          warnings={check?.layers.find((each) => each.id === layer.id)?.warnings}
          understood={check?.topology?.layers.find((each) => each.id === layer.id)}
          onChange={change}
        />
      </Stack>
    </Section>
  );
}
