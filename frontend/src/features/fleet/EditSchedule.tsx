import { Button, Group, Modal, Stack, TextInput } from "@mantine/core";
import { useDisclosure } from "@mantine/hooks";
import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { api, problemsOf, unwrap } from "../../api/client";
import type { Schedule } from "../../api/types";
import { ButtonLink } from "../../components/Links";
import { OnceButton } from "../../components/OnceButton";
import { Failure } from "../../components/Page";
import { TimingFields } from "../../components/TimingFields";
import { messageAt } from "../../lib/problems";
import { same } from "../../lib/same";

type Props = { schedule: Schedule; onSaved: () => Promise<unknown> };

export function EditSchedule({ schedule, onSaved }: Props) {
  const [opened, { open, close }] = useDisclosure();
  return (
    <>
      <Button size="xs" variant="default" onClick={open}>
        Edit
      </Button>
      <Modal opened={opened} onClose={close} title="Edit the schedule">
        <Form schedule={schedule} onSaved={() => onSaved().then(close)} />
      </Modal>
    </>
  );
}

function Form({ schedule: { id, name: savedName, cron, time_zone, work }, onSaved }: Props) {
  const [name, setName] = useState(savedName);
  const [timing, setTiming] = useState({ cron, time_zone });
  const savedWatch = work.diagnosis && { ...work.diagnosis, seconds: `${work.diagnosis.seconds} s` };
  const [watch, setWatch] = useState(savedWatch);
  const saving = useMutation({
    mutationFn: () => {
      const body = { name, timing, work: same(watch, savedWatch) ? null : { ...work, diagnosis: watch } };
      return unwrap(api.PATCH("/api/schedules/{schedule_id}", { params: { path: { schedule_id: id } }, body }));
    },
    onSuccess: onSaved,
  });
  const problems = problemsOf(saving.error);
  const shownAtItsField = problems.some(({ path }) => ["name", "timing", "work"].includes(String(path[0])));
  return (
    <Stack gap="sm">
      <TextInput
        label="Name"
        value={name}
        error={messageAt(problems, "name")}
        onChange={({ target }) => setName(target.value)}
      />
      {watch && (
        <Group grow align="flex-start">
          {(["path", "seconds"] as const).map((key) => (
            <TextInput
              key={key}
              label={key === "path" ? "What to watch" : "For how long"}
              value={watch[key]}
              error={messageAt(problems, "work", "diagnosis", key)}
              onChange={({ target }) => setWatch({ ...watch, [key]: target.value })}
            />
          ))}
        </Group>
      )}
      <TimingFields timing={timing} setTiming={setTiming} />
      {!shownAtItsField && <Failure error={saving.error} />}
      <Group justify="flex-end" gap="xs">
        {work.run && (
          <ButtonLink to="/launch" search={{ schedule: id }} variant="default" mr="auto">
            Change what it runs
          </ButtonLink>
        )}
        <OnceButton loading={saving.isPending} onClick={() => saving.mutate()}>
          Save
        </OnceButton>
      </Group>
    </Stack>
  );
}
