import { Button, Modal, NativeSelect, Stack, Text, Title } from "@mantine/core";
import { useDisclosure } from "@mantine/hooks";
import type { Comparison, Schemas } from "../../api/types";

export type Pair = Schemas["Pairing"];

type Props = { comparison: Comparison; pairs: Pair[]; onChange: (pairs: Pair[]) => void };

export function PairingButton({ comparison: { runs, base, layers }, pairs, onChange }: Props) {
  const [opened, { open, close }] = useDisclosure();
  const choices = layers
    .filter((each) => each.run === base)
    .map(({ layer, title }) => ({ value: layer, label: title }));
  const pair = (made: Pair) => {
    const gives = (each: Pair) =>
      each.run === made.run &&
      (each.layer === made.layer || (made.base_layer !== null && each.base_layer === made.base_layer));
    onChange([...pairs.filter((each) => !gives(each)), made]);
  };
  return (
    <>
      <Button variant="default" onClick={open}>
        Pair layers
      </Button>
      <Modal opened={opened} onClose={close} title="Pair layers by hand" size="lg">
        <Stack gap="sm">
          <Text size="sm">For each layer, choose the one of run {base} to compare it with.</Text>
          {runs
            .filter((run) => run.id !== base)
            .map((run) => (
              <Stack key={run.id} gap={6} role="group" aria-label={`Layers of run ${run.id}`}>
                <Title order={3} className="wraps">
                  Run {run.id}: {run.name}
                </Title>
                {layers
                  .filter((each) => each.run === run.id)
                  .map(({ layer, title, base_layer }) => (
                    <NativeSelect
                      key={layer}
                      size="xs"
                      label={title}
                      data={[{ value: "", label: "Not paired" }, ...choices]}
                      value={base_layer ?? ""}
                      onChange={({ target }) => pair({ run: run.id, layer, base_layer: target.value || null })}
                    />
                  ))}
              </Stack>
            ))}
          {pairs.length > 0 && (
            <Button variant="default" mr="auto" onClick={() => onChange([])}>
              Undo all pairing by hand
            </Button>
          )}
        </Stack>
      </Modal>
    </>
  );
}
