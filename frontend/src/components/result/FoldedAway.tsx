import { Stack } from "@mantine/core";
import { useWindowEvent } from "@mantine/hooks";
import type { ReactNode } from "react";
import { flushSync } from "react-dom";

type Props = { title: string; isOpen: boolean; setOpen: (isOpen: boolean) => void; children: ReactNode };

/** Its charts are drawn only once it is open. Paper has no folds, so it opens to be printed. */
export function FoldedAway({ title, isOpen, setOpen, children }: Props) {
  useWindowEvent("beforeprint", () => flushSync(() => setOpen(true)));
  return (
    <details open={isOpen} onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
      <summary style={{ width: "fit-content", fontWeight: 600 }}>{title}</summary>
      {isOpen && <Stack mt="md">{children}</Stack>}
    </details>
  );
}
