import { Text } from "@mantine/core";

export function RunNote({ note }: { note: string }) {
  return (
    note && (
      <Text size="sm" className="note wraps">
        {note}
      </Text>
    )
  );
}
