import { Button, Group, Modal, NativeSelect, Stack, Text, TextInput } from "@mantine/core";
import { useDisclosure } from "@mantine/hooks";
import { useMutation } from "@tanstack/react-query";
import { useNavigate } from "@tanstack/react-router";
import { useState } from "react";
import { api, problemsOf, unwrap } from "../api/client";
import { useCheck } from "../api/queries";
import type { Schemas } from "../api/types";
import { counted, momentIn } from "../lib/format";
import { messageAt } from "../lib/problems";
import { OnceButton } from "./OnceButton";
import { Failure } from "./Page";

type Props = {
  work: Schemas["Work"];
  overwrite?: string[];
  /** The groups that it may be given to, in place of its host. */
  labels?: string[];
  disabled: boolean;
};
type Timing = { cron: string; time_zone: string };
type FormProps = Omit<Props, "disabled"> & { timing: Timing; setTiming: (timing: Timing) => void };

export function ScheduleButton({ disabled, ...form }: Props) {
  const [opened, { open, close }] = useDisclosure();
  const [timing, setTiming] = useState({
    cron: "0 2 * * *",
    time_zone: Intl.DateTimeFormat().resolvedOptions().timeZone,
  });
  return (
    <>
      <Button variant="default" disabled={disabled} onClick={open}>
        Schedule
      </Button>
      <Modal opened={opened} onClose={close} title="Repeat it on a schedule">
        <Form {...form} timing={timing} setTiming={setTiming} />
      </Modal>
    </>
  );
}

function Form({ work, overwrite = [], labels = [], timing, setTiming }: FormProps) {
  const navigate = useNavigate();
  const [label, setLabel] = useState("");
  const check = useCheck("timing", timing, (body) =>
    unwrap(api.POST("/api/schedules/check", { body: body as Timing })).then(
      (times) => ({ times, problems: [] }),
      (error) => ({ times: null, problems: problemsOf(error) }),
    ),
  );
  const { times, problems = [] } = check.data ?? {};
  const adding = useMutation({
    mutationFn: () => {
      const body = { ...timing, overwrite, work: label ? { ...work, group: { label } } : work };
      return unwrap(api.POST("/api/schedules", { body }));
    },
    onSuccess: () => navigate({ to: "/schedules" }),
  });
  return (
    <Stack gap="sm">
      <Group grow align="flex-start">
        {(["cron", "time_zone"] as const).map((key) => (
          <TextInput
            key={key}
            label={key === "cron" ? "Cron line" : "Time zone"}
            value={timing[key]}
            error={messageAt(problems, key)}
            onChange={({ target }) => setTiming({ ...timing, [key]: target.value })}
          />
        ))}
      </Group>
      {labels.length > 0 && (
        <NativeSelect
          label="On"
          data={[
            { value: "", label: "The chosen host" },
            ...labels.map((value) => ({ value, label: `Every host labelled ${value}` })),
          ]}
          value={label}
          onChange={({ target }) => setLabel(target.value)}
        />
      )}
      {times && (
        <Text size="sm" role="status">
          {times.in_words}. Next: {times.next_times.map(momentIn).join("; ")}.
        </Text>
      )}
      {overwrite.length > 0 && (
        <Text size="sm" c="var(--mantine-color-error)">
          Each time it overwrites the {counted(overwrite.length, "device")} that you confirmed, without asking. It never
          takes another.
        </Text>
      )}
      <Failure error={adding.error} />
      <OnceButton disabled={check.current && !times} loading={adding.isPending} onClick={() => adding.mutate()}>
        Add the schedule
      </OnceButton>
    </Stack>
  );
}
