import { Button, Group, Modal, NumberInput, Stack, Text } from "@mantine/core";
import { useDisclosure } from "@mantine/hooks";
import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { api, queryClient, unwrap } from "../../api/client";
import { useRole } from "../../api/roles";
import type { Result, Run } from "../../api/types";
import { OnceButton } from "../../components/OnceButton";
import { Failure } from "../../components/Page";
import { counted, duration } from "../../lib/format";

const UNSETTLED = ["too-little-evidence", "too-few-trials"];
const USUAL_ROUNDS = 5;

const isUnsettled = ({ changes, sweep, ranking }: Result) =>
  ranking.length > 0
    ? ranking.some((layout) => layout.is_open)
    : changes.some((change) => change.primary && UNSETTLED.includes(change.verdict)) ||
      (sweep?.recommendations ?? []).some((advice) => UNSETTLED.includes(advice.status));

/** Offered on a run that has ended with too little evidence. */
export function AddRounds({ run, result }: { run: Run; result: Result }) {
  const [opened, { open, close }] = useDisclosure();
  const room = run.room_for_rounds;
  if (!useRole("operator") || !room || !isUnsettled(result)) return null;
  return (
    <>
      <Button size="xs" variant="default" mt="sm" className="on-screen" onClick={open}>
        Add rounds
      </Button>
      <Modal opened={opened} onClose={close} title={`Add rounds to run ${run.id}`}>
        <Choice run={run} room={room} suggested={result.rounds_to_add} close={close} />
      </Modal>
    </>
  );
}

type Props = { run: Run; room: NonNullable<Run["room_for_rounds"]>; suggested: number | null; close: () => void };

function Choice({ run, room, suggested, close }: Props) {
  const [typed, setTyped] = useState<number | string>(Math.min(suggested ?? USUAL_ROUNDS, room.most_to_add));
  const rounds = Number(typed);
  const fits = rounds >= 1 && rounds <= room.most_to_add;
  const devices = room.overwrites.map((device) => `${device.path} on ${device.host} (${device.identity})`);
  const adding = useMutation({
    mutationFn: () => {
      const body = { rounds, overwrite: room.overwrites.map((device) => device.identity) };
      return unwrap(api.POST("/api/runs/{run_id}/rounds", { params: { path: { run_id: run.id } }, body }));
    },
    onSuccess: () => queryClient.resetQueries({ queryKey: ["run", run.id] }),
  });
  const advice = suggested ? "" : "At this spread more rounds narrow the intervals, but may not give a verdict.";
  return (
    <Stack>
      <NumberInput
        label="Rounds to add"
        description={`It has ${counted(room.rounds, "round")}. ${advice}`}
        value={typed}
        onChange={setTyped}
        allowDecimal={false}
        allowNegative={false}
        error={!fits && `Give a number from 1 to ${room.most_to_add}.`}
        data-autofocus
      />
      <Text size="sm">
        {fits && `That takes about ${duration(rounds * room.seconds_each)}. `}
        {run.remainder && `The ${counted(run.remainder.trials, "trial")} that it did not reach come first. `}
        {run.definition?.sweep?.confirm &&
          !run.definition.sync &&
          !run.definition.layouts &&
          "The leaders are then measured again. "}
        The trials so far are kept.{" "}
        {run.definition?.rounds === null && !run.definition.precision && !run.definition.sync
          ? "The new rounds go to what is still open."
          : "Since you have seen them, each verdict will need more evidence than on a first look."}
      </Text>
      {devices.length > 0 && (
        <Text size="sm" fw={600} className="wraps">
          This destroys what is on {devices.join(", ")}.
        </Text>
      )}
      <Failure error={adding.error} />
      <Group justify="flex-end">
        <Button variant="default" onClick={close}>
          Go back
        </Button>
        <OnceButton
          color={devices.length > 0 ? "red" : undefined}
          disabled={!fits}
          loading={adding.isPending}
          onClick={() => adding.mutate()}
        >
          Add {fits ? counted(rounds, "round") : "rounds"}
        </OnceButton>
      </Group>
    </Stack>
  );
}
