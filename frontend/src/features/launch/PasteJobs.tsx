import { Button, Group, Modal, Stack, Text, Textarea } from "@mantine/core";
import { useDisclosure } from "@mantine/hooks";
import { useState } from "react";
import { api, unwrap } from "../../api/client";
import { useCheck } from "../../api/queries";
import type { Workload } from "../../api/types";
import { describeWorkload } from "../../components/describe";
import { Warnings } from "../../components/Page";
import { counted } from "../../lib/format";

export function PasteJobs({ add }: { add: (workloads: Workload[]) => void }) {
  const [opened, { open, close }] = useDisclosure();
  const [text, setText] = useState("");
  const read = useCheck("pasted-jobs", { text }, async (body) =>
    body.text ? unwrap(api.POST("/api/workloads/parse", { body: { text: String(body.text) } })) : null,
  );
  const { workloads = [], problems = [] } = read.data ?? {};
  return (
    <>
      <Button size="xs" variant="default" onClick={open}>
        Paste a job file
      </Button>
      <Modal opened={opened} onClose={close} title="Paste a fio job file or command line" size="xl">
        <Stack gap="sm">
          <Textarea
            aria-label="fio job file"
            data-autofocus
            rows={10}
            classNames={{ input: "mono" }}
            value={text}
            error={read.error?.message}
            onChange={({ target }) => setText(target.value)}
          />
          <Warnings warnings={problems} />
          {workloads.map(({ workload, notes }, place) => (
            // biome-ignore lint/suspicious/noArrayIndexKey: two jobs can have one name
            <div key={place} className="wraps">
              <b>{workload.name}</b>: {describeWorkload(workload as Workload)}
              {notes.map(({ line, message }) => (
                <Text key={`${line} ${message}`} size="xs" c="dimmed">
                  Line {line}: {message}
                </Text>
              ))}
            </div>
          ))}
          <Group justify="flex-end">
            <Button
              disabled={!read.current || workloads.length === 0}
              onClick={() => {
                add(workloads.map(({ workload }) => workload as Workload));
                setText("");
                close();
              }}
            >
              Add {workloads.length > 0 ? counted(workloads.length, "workload") : "workloads"}
            </Button>
          </Group>
        </Stack>
      </Modal>
    </>
  );
}
