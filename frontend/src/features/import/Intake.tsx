import { Button, FileButton, Group, Stack, Text, Textarea } from "@mantine/core";
import { useWindowEvent } from "@mantine/hooks";
import { useState } from "react";
import { Section } from "../../components/Page";

// A browser takes long to lay out more than this.
const MOST_SHOWN_CHARACTERS = 1_000_000;

type Props = { first: boolean; busy: boolean; read: (files: File[]) => Promise<boolean> };

/** What could not be read stays in the box. */
export function Intake({ first, busy, read }: Props) {
  const [text, setText] = useState("");
  const readText = async (given: string) => {
    const done = await read([new File([given], "Pasted text")]);
    const left = done || given.length > MOST_SHOWN_CHARACTERS ? "" : given;
    // More may have been typed meanwhile.
    setText((now) => (now.startsWith(given) ? left + now.slice(given.length) : [left, now].filter(Boolean).join("\n")));
  };
  useWindowEvent("dragover", (event) => event.dataTransfer?.types.includes("Files") && event.preventDefault());
  useWindowEvent("drop", (event) => {
    if (!event.dataTransfer?.files.length) return;
    event.preventDefault();
    void read([...event.dataTransfer.files]);
  });
  return (
    <Section title={first ? "Paste or drop" : "Add more"}>
      <Stack gap="xs">
        <Textarea
          aria-label="fio or iostat output"
          placeholder="Paste fio or iostat output, a fio job file or a command line. Prompts, prose and Markdown around it do no harm. With lsblk beside iostat -x, you get a diagnosis too. sar -d, sadf and dropped sa files give one of the past."
          rows={first ? 14 : 2}
          autoFocus={first}
          classNames={{ input: "mono" }}
          wrap={text ? "off" : undefined}
          value={text}
          onChange={({ target }) => setText(target.value)}
          onPaste={(event) => {
            if (text) return;
            event.preventDefault();
            const { files } = event.clipboardData;
            const pasted = event.clipboardData.getData("text");
            void (pasted || files.length === 0 ? readText(pasted) : read([...files]));
          }}
        />
        <Group gap="xs">
          <Button
            variant={text ? "filled" : "default"}
            disabled={!text && !busy}
            loading={busy}
            onClick={() => readText(text)}
          >
            Read it
          </Button>
          <FileButton
            multiple
            onChange={read}
            inputProps={{
              "aria-label": "Files",
              onClick: (event) => {
                event.currentTarget.value = "";
              },
            }}
          >
            {(props) => (
              <Button variant="default" {...props}>
                Choose files
              </Button>
            )}
          </FileButton>
          <Text size="xs" c="dimmed">
            Or drop files anywhere on this page: up to 50 MB each, or a bundle from another iostrata.
          </Text>
        </Group>
      </Stack>
    </Section>
  );
}
