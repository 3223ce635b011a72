import { Button, type ButtonProps, Menu, Text } from "@mantine/core";
import { IconChevronDown } from "@tabler/icons-react";
import type { LayerKind } from "../../api/types";

type Props = ButtonProps & { label: string; runs: LayerKind[][]; onPick: (run: LayerKind[]) => void };

/** Offers layer kinds, alone or in short runs. With nothing to offer, it is not shown. */
export function KindMenu({ label, runs, onPick, ...button }: Props) {
  if (runs.length === 0) return null;
  return (
    <Menu
      position="bottom-start"
      width={360}
      shadow="md"
      transitionProps={{ duration: 0 }}
      withInitialFocusPlaceholder={false}
    >
      <Menu.Target>
        <Button size="xs" variant="default" rightSection={<IconChevronDown size={14} />} {...button}>
          {label}
        </Button>
      </Menu.Target>
      <Menu.Dropdown mah="70vh" style={{ overflowY: "auto" }}>
        {runs.map((run) => {
          const title = run.map((kind) => kind.title).join(" + ");
          return (
            <Menu.Item key={title} aria-label={title} onClick={() => onPick(run)}>
              <Text size="sm" fw={550}>
                {title}
              </Text>
              {run.length === 1 && (
                <Text size="xs" c="dimmed">
                  {run[0]?.summary}
                </Text>
              )}
            </Menu.Item>
          );
        })}
      </Menu.Dropdown>
    </Menu>
  );
}
