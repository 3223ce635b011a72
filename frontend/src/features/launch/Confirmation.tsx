import { Alert, Checkbox, Stack, Text } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { useNavigate } from "@tanstack/react-router";
import { useState } from "react";
import { api, unwrap } from "../../api/client";
import { useRole } from "../../api/roles";
import type { HostChoice, PlanPreview, RunDefinition, Schedule, Schemas } from "../../api/types";
import { EmulatedBadge } from "../../components/Badges";
import { OnceButton } from "../../components/OnceButton";
import { Facts, Failure, Section, Warnings } from "../../components/Page";
import { ScheduleButton } from "../../components/ScheduleButton";
import { counted, duration, size } from "../../lib/format";
import { isPrompt, type Problem } from "../../lib/problems";
import type { OnGroup } from "./group";

// Only for a group's long list. On one host, no disk that is to be overwritten is out of sight.
const SCROLLING = { mah: "24rem", tabIndex: 0, style: { overflowY: "auto" } } as const;

type Props = {
  plan?: PlanPreview | null;
  definition?: RunDefinition | null;
  problems: Problem[];
  /** The preview is of the form as it now stands. */
  current: boolean;
  hosts: HostChoice[];
  onGroup?: OnGroup;
  /** The schedule that is being changed, in place of a launch. */
  schedule?: Schedule;
  onDone: () => void;
};

const EXAMPLE_RATE = 100 * 1024 ** 2;

function describeWrites({ known_bytes, timed_seconds }: PlanPreview["writes"]): string {
  if (!timed_seconds) return known_bytes ? `about ${size(known_bytes)}` : "nothing";
  return `about ${size(known_bytes)}, plus ${duration(timed_seconds)} of timed writes (${size(timed_seconds * EXAMPLE_RATE)} for each 100 MiB/s)`;
}

function describeTrials(plan: PlanPreview, definition?: RunDefinition | null): string {
  if (plan.is_tuning) return "as many as fit in the time budget";
  if (definition?.search_load) return `about ${plan.trial_count}, one load at a time`;
  if (plan.budget_seconds) {
    return `about ${plan.trial_count}, until it is settled${plan.takes_turns ? ", with the layers taking turns" : ""}`;
  }
  return `${plan.trial_count}, in ${counted(plan.rounds, "round")}${definition?.precision ? " or more" : ""}`;
}

function describeTime(plan: PlanPreview, definition?: RunDefinition | null): string {
  const about = `about ${duration(plan.expected_seconds)}`;
  if (plan.budget_seconds) {
    const budget = duration(plan.budget_seconds);
    if (budget === duration(plan.expected_seconds)) return about;
    return plan.budget_seconds < plan.expected_seconds
      ? `${about}, or less if its budget of ${budget} cuts it short`
      : `${about}, or ${budget} if it is a close call`;
  }
  return plan.is_tuning ? `up to ${about}` : `${about}${definition?.precision ? " or more" : ""}`;
}

export function Confirmation({ plan, definition, problems, current, hosts, onGroup, schedule, onDone }: Props) {
  const navigate = useNavigate();
  const isOperator = useRole("operator");
  const members = onGroup?.preview?.members ?? [];
  const taking = members.filter(({ reason }) => !reason);
  const overwrites = onGroup ? taking.flatMap((member) => member.overwrites) : (plan?.overwrites ?? []);
  const overwrite = overwrites.map((device) => device.identity);
  // A tick holds only for the devices that it was given for.
  const devices = JSON.stringify(overwrites);
  const [confirmedFor, confirm] = useState<string>();
  const launching = useMutation({
    mutationFn: async (body: Schemas["Launch"]) => {
      if (schedule) {
        const edit = { work: { run: body.definition, group: onGroup?.group }, overwrite: body.overwrite };
        const params = { path: { schedule_id: schedule.id } };
        await unwrap(api.PATCH("/api/schedules/{schedule_id}", { params, body: edit }));
        return navigate({ to: "/schedules" });
      }
      if (!onGroup) {
        const run = await unwrap(api.POST("/api/runs", { body }));
        return navigate({ to: "/runs/$runId", params: { runId: String(run.id) } });
      }
      const { group, preview } = onGroup;
      const made = await unwrap(api.POST("/api/group-runs", { body: { ...body, group, token: preview?.token } }));
      return navigate({ to: "/groups/$groupRunId", params: { groupRunId: String(made.id) } });
    },
    onSuccess: onDone,
  });
  const waits = hosts
    .filter((host) => host.state !== "online" && plan?.layers.some((layer) => layer.host === host.name))
    .map((host) => `The run will wait for ${host.name}, whose state is “${host.state}”.`);
  const leftOut = members.flatMap(({ host, reason }) => (reason ? [`${host} is left out. ${reason}`] : []));
  const hasHosts = !onGroup || (onGroup.current && taking.length > 0);
  const ready = current && hasHosts && plan && definition && (overwrite.length === 0 || confirmedFor === devices);
  return (
    <Section title="Before you launch" actions={plan?.emulated && <EmulatedBadge />}>
      <Stack gap="sm">
        {plan && (
          <Facts
            facts={{
              Hosts: onGroup && `${taking.length} of ${members.length}. The figures below are for each.`,
              Variants:
                plan.dimensions.length > 0 && !definition?.search_load
                  ? `${plan.variant_count}, on ${counted(plan.build_count, "stack")}`
                  : null,
              Trials: describeTrials(plan, definition),
              Then: plan.confirming_rounds ? `${plan.confirming_rounds} rounds of the leaders, if any stand out` : null,
              Takes: describeTime(plan, definition),
              Writes: describeWrites(plan.writes),
              Overwrites: overwrite.length === 0 ? "no device" : null,
            }}
          />
        )}
        {[
          ...new Set((onGroup && taking.length === 0 ? onGroup.problems : problems).map((problem) => problem.message)),
        ].map((message) => (
          <Text
            key={message}
            size="sm"
            c={isPrompt(message) ? undefined : "var(--mantine-color-error)"}
            className="wraps"
          >
            {message}
          </Text>
        ))}
        <Warnings warnings={[...leftOut, ...waits, ...(plan?.warnings ?? [])]} />
        {plan && overwrite.length > 0 && (
          <Alert color="red" p="sm" role="group" title={`Overwrites ${counted(overwrite.length, "device")}`}>
            <Stack gap={6} {...(onGroup && SCROLLING)}>
              {overwrites.map((device) => (
                <div key={device.identity} className="wraps">
                  <div className="mono">{device.path}</div>
                  <Text size="xs" c="inherit">
                    {size(device.size_bytes ?? 0)} on {device.host} · {device.identity}
                  </Text>
                </div>
              ))}
            </Stack>
            <Checkbox
              mt="sm"
              color="red"
              label={schedule ? "Destroy what is on them each time, without asking" : "Destroy what is on them"}
              checked={confirmedFor === devices}
              onChange={({ target }) => confirm(target.checked ? devices : undefined)}
            />
          </Alert>
        )}
        <Failure error={launching.error} />
        {!isOperator && <Text size="sm">A viewer cannot launch. Ask an admin for the operator role.</Text>}
        <OnceButton
          disabled={!ready || !isOperator}
          loading={launching.isPending}
          onClick={() => ready && launching.mutate({ definition, token: plan.token, overwrite })}
        >
          {schedule ? "Save the schedule" : "Launch"}
        </OnceButton>
        {!schedule && (
          <ScheduleButton work={{ run: definition, group: onGroup?.group }} overwrite={overwrite} disabled={!ready} />
        )}
      </Stack>
    </Section>
  );
}
