import { ActionIcon, Button, CloseButton, Group, SegmentedControl, Stack, TextInput } from "@mantine/core";
import { IconArrowDown, IconArrowUp } from "@tabler/icons-react";
import { messageAt, type Problem } from "../../lib/problems";
import { Section } from "../Page";
import { type Arrangement, freeName, reordered } from "./arrangement";

export type Arranging = { arrangement: Arrangement; problems: Problem[]; onChange: (changed: Arrangement) => void };

export function Groups({ arrangement, problems, onChange }: Arranging) {
  const { groups, groups_are } = arrangement;
  const noun = groups_are === "layers" ? "Layer" : "Variant";
  const order = [...groups.keys()];
  const swap = (at: number) => onChange(reordered(arrangement, order.toSpliced(at, 2, at + 1, at)));
  return (
    <Section
      title={`${noun}s`}
      lead={
        groups_are === "layers"
          ? "The bottom of the stack first. Each is compared with the one before."
          : "Each is compared with the first."
      }
      actions={
        <SegmentedControl
          size="xs"
          aria-label="The groups are"
          value={groups_are}
          onChange={(value) => onChange({ ...arrangement, groups_are: value as typeof groups_are })}
          data={[
            { value: "layers", label: "Layers" },
            { value: "variants", label: "Variants" },
          ]}
        />
      }
    >
      <Stack gap={6}>
        {order.map((index) => {
          const label = `${noun} ${index + 1}`;
          return (
            <Group key={index} gap={2} wrap="nowrap" align="flex-start">
              <TextInput
                size="xs"
                flex={1}
                aria-label={label}
                value={groups[index]}
                error={messageAt(problems, "groups", index)}
                onChange={({ target }) => onChange({ ...arrangement, groups: groups.with(index, target.value) })}
              />
              <ActionIcon
                variant="subtle"
                color="gray"
                bg="transparent"
                aria-label={`Move ${label} earlier`}
                disabled={index === 0}
                onClick={() => swap(index - 1)}
              >
                <IconArrowUp size={15} />
              </ActionIcon>
              <ActionIcon
                variant="subtle"
                color="gray"
                bg="transparent"
                aria-label={`Move ${label} later`}
                disabled={index === groups.length - 1}
                onClick={() => swap(index)}
              >
                <IconArrowDown size={15} />
              </ActionIcon>
              <CloseButton
                aria-label={`Remove ${label}`}
                onClick={() => onChange(reordered(arrangement, order.toSpliced(index, 1)))}
              />
            </Group>
          );
        })}
        <Button
          size="xs"
          variant="default"
          mr="auto"
          onClick={() =>
            onChange({ ...arrangement, groups: [...groups, freeName(`New ${noun.toLowerCase()}`, groups)] })
          }
        >
          Add a {noun.toLowerCase()}
        </Button>
      </Stack>
    </Section>
  );
}
