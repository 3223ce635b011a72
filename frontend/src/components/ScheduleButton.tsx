import { Button, Modal, NativeSelect, Stack, Text } from "@mantine/core";
import { useDisclosure } from "@mantine/hooks";
import { useMutation } from "@tanstack/react-query";
import { useNavigate } from "@tanstack/react-router";
import { useState } from "react";
import { api, unwrap } from "../api/client";
import type { Schemas } from "../api/types";
import { counted } from "../lib/format";
import { ForOperators } from "./ForOperators";
import { OnceButton } from "./OnceButton";
import { Failure } from "./Page";
import { type Timing, TimingFields, useTimingCheck } from "./TimingFields";

type Props = {
  work: Schemas["Work-Input"];
  overwrite?: string[];
  /** The groups that it may be given to, in place of its host. */
  labels?: string[];
  disabled: boolean;
};
type FormProps = Omit<Props, "disabled"> & { timing: Timing; setTiming: (timing: Timing) => void };

export function ScheduleButton({ disabled, ...form }: Props) {
  const [opened, { open, close }] = useDisclosure();
  const [timing, setTiming] = useState({
    cron: "0 2 * * *",
    time_zone: Intl.DateTimeFormat().resolvedOptions().timeZone,
  });
  return (
    <ForOperators>
      <Button variant="default" disabled={disabled} onClick={open}>
        Schedule
      </Button>
      <Modal opened={opened} onClose={close} title="Repeat it on a schedule">
        <Form {...form} timing={timing} setTiming={setTiming} />
      </Modal>
    </ForOperators>
  );
}

function Form({ work, overwrite = [], labels = [], timing, setTiming }: FormProps) {
  const navigate = useNavigate();
  const [label, setLabel] = useState("");
  const check = useTimingCheck(timing);
  const adding = useMutation({
    mutationFn: () => {
      const body = { ...timing, overwrite, work: label ? { ...work, group: { label } } : work };
      return unwrap(api.POST("/api/schedules", { body }));
    },
    onSuccess: () => navigate({ to: "/schedules" }),
  });
  return (
    <Stack gap="sm">
      <TimingFields timing={timing} setTiming={setTiming} />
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
      {overwrite.length > 0 && (
        <Text size="sm" c="var(--mantine-color-error)">
          Each time it overwrites the {counted(overwrite.length, "device")} that you confirmed, without asking. It never
          takes another.
        </Text>
      )}
      <Failure error={adding.error} />
      <OnceButton
        disabled={check.current && !check.data?.times}
        loading={adding.isPending}
        onClick={() => adding.mutate()}
      >
        Add the schedule
      </OnceButton>
    </Stack>
  );
}
