import { ActionIcon, Box } from "@mantine/core";
import { useTimeout } from "@mantine/hooks";
import { IconCheck, IconCopy } from "@tabler/icons-react";
import { useState } from "react";
import { copy } from "../lib/download";

export function Code({ label, text, height = 520 }: { label: string; text: string; height?: number }) {
  const [copied, setCopied] = useState(false);
  const { start } = useTimeout(() => setCopied(false), 1500);
  return (
    <Box pos="relative">
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: a keyboard must be able to scroll it */}
      <section className="code" aria-label={label} tabIndex={0} style={{ maxHeight: height }}>
        {text}
      </section>
      <ActionIcon
        pos="absolute"
        top={5}
        right={10}
        variant="subtle"
        color="gray"
        aria-label={copied ? "Copied" : `Copy: ${label}`}
        onClick={() => {
          copy(text);
          setCopied(true);
          start();
        }}
      >
        {copied ? <IconCheck size={16} /> : <IconCopy size={16} />}
      </ActionIcon>
    </Box>
  );
}
