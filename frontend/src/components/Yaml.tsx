import { Alert, Button, FileButton, Group, Modal, Stack, Textarea } from "@mantine/core";
import { useDisclosure } from "@mantine/hooks";
import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { api, unwrap } from "../api/client";
import type { Schemas } from "../api/types";
import { download } from "../lib/download";
import { describe } from "../lib/problems";
import { Code } from "./Code";
import { Failure } from "./Page";

const MOST_FILE_BYTES = 1_000_000;

type TextButtonProps = {
  label: string;
  fileName: string;
  extension: string;
  fetchText?: () => Promise<{ text: string }>;
};

/** Shows text that the server writes. Without `fetchText`, it is disabled. */
export function TextButton({ label, fileName, extension, fetchText }: TextButtonProps) {
  const fetching = useMutation({ mutationFn: async () => (await fetchText?.())?.text ?? "" });
  return (
    <>
      <Button variant="default" disabled={!fetchText} loading={fetching.isPending} onClick={() => fetching.mutate()}>
        {label}
      </Button>
      <Modal opened={fetching.isSuccess || fetching.isError} onClose={fetching.reset} title={label} size="xl">
        <Failure error={fetching.error} />
        {fetching.data !== undefined && (
          <Stack>
            <Code label={label} text={fetching.data} />
            <Button ml="auto" onClick={() => download(fileName, extension, fetching.data)}>
              Download
            </Button>
          </Stack>
        )}
      </Modal>
    </>
  );
}

export function ExportButton({ name, body }: { name: string; body?: Schemas["Documents"] | null }) {
  const fetchText = body ? () => unwrap(api.POST("/api/documents/yaml", { body })) : undefined;
  return <TextButton label="Export YAML" fileName={name} extension="yaml" fetchText={fetchText} />;
}

type ImportProps<T> = {
  what: string;
  pick: (parsed: Schemas["Parsed"]) => T | null | undefined;
  onImport: (found: T) => void;
};

export function ImportButton<T>({ what, pick, onImport }: ImportProps<T>) {
  const [opened, { open, close }] = useDisclosure();
  const [text, setText] = useState("");
  const parsing = useMutation({
    mutationFn: async (file?: File) => {
      if (file && file.size > MOST_FILE_BYTES) return [`${file.name} is too large to hold a ${what}.`];
      const source = file ? await file.text() : text;
      setText(source);
      const parsed = await unwrap(api.POST("/api/documents/parse", { body: { text: source } }));
      const found = pick(parsed);
      if (!found)
        return parsed.problems.length ? parsed.problems.map(describe) : [`This is valid, but holds no ${what}.`];
      onImport(found);
      close();
      return [];
    },
  });
  return (
    <>
      <Button variant="default" onClick={open}>
        Import YAML
      </Button>
      <Modal opened={opened} onClose={close} title={`Import a ${what}`} size="lg">
        <Stack>
          <Textarea
            label="YAML"
            rows={14}
            data-autofocus
            classNames={{ input: "mono" }}
            value={text}
            onChange={(event) => setText(event.target.value)}
          />
          {parsing.data?.length ? (
            <Alert color="red" style={{ whiteSpace: "pre-line" }}>
              {parsing.data.join("\n")}
            </Alert>
          ) : null}
          <Failure error={parsing.error} />
          <Group justify="space-between">
            <FileButton onChange={(file) => file && parsing.mutate(file)}>
              {(props) => (
                <Button variant="default" {...props}>
                  Open a file
                </Button>
              )}
            </FileButton>
            <Button loading={parsing.isPending} onClick={() => parsing.mutate(undefined)}>
              Import
            </Button>
          </Group>
        </Stack>
      </Modal>
    </>
  );
}
