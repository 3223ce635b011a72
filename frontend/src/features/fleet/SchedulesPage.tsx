import { Badge, Stack, Text } from "@mantine/core";
import { useDisclosure } from "@mantine/hooks";
import { keepPreviousData, useMutation, useQuery } from "@tanstack/react-query";
import { api, queryClient, unwrap } from "../../api/client";
import { layerKindsQuery } from "../../api/queries";
import { useRole } from "../../api/roles";
import type { Schemas } from "../../api/types";
import { ConfirmButton } from "../../components/Confirm";
import { describeWorkload } from "../../components/describe";
import { ForOperators } from "../../components/ForOperators";
import { ButtonLink, TextLink } from "../../components/Links";
import { byKind, describeStack } from "../../components/layerNodes";
import { OnceButton } from "../../components/OnceButton";
import { Empty, Facts, Failure, Loaded, Page, Section } from "../../components/Page";
import { counted, duration, moment, momentIn } from "../../lib/format";
import { EditSchedule } from "./EditSchedule";

const refresh = () => queryClient.invalidateQueries({ queryKey: ["fleet"] });

export function SchedulesPage() {
  const schedules = useQuery({
    queryKey: ["fleet", "schedules"],
    queryFn: () => unwrap(api.GET("/api/schedules")),
    refetchInterval: 10_000,
  });
  const groupRuns = useQuery({
    queryKey: ["fleet", "group-runs"],
    queryFn: () => unwrap(api.GET("/api/group-runs")),
    refetchInterval: 10_000,
  });
  return (
    <Page title="Schedules and group runs">
      <Loaded query={schedules}>
        {(all) =>
          all.length > 0 ? (
            all.map((schedule) => <Schedule key={schedule.id} schedule={schedule} />)
          ) : (
            <Empty
              title="Nothing is scheduled"
              actions={
                <ForOperators>
                  <ButtonLink to="/launch">Set up a run</ButtonLink>
                </ForOperators>
              }
            >
              Set up a run or a diagnosis, and choose Schedule in place of starting it.
            </Empty>
          )
        }
      </Loaded>
      {groupRuns.data?.[0] && (
        <Section title="The latest runs on groups">
          <Stack gap={4}>
            {groupRuns.data.map(({ id, name, label, author, created_at, ended_at }) => (
              <Text key={id} size="sm" className="wraps">
                <TextLink to="/groups/$groupRunId" params={{ groupRunId: String(id) }}>
                  {name} on {label}
                </TextLink>
                , {moment(created_at)} by {author}
                {!ended_at && ", not ended"}
              </Text>
            ))}
          </Stack>
        </Section>
      )}
    </Page>
  );
}

function Schedule({ schedule }: { schedule: Schemas["ScheduleView"] }) {
  const params = { path: { schedule_id: schedule.id } };
  const [showsHistory, { toggle }] = useDisclosure();
  const history = useQuery({
    queryKey: ["fleet", "history", schedule.id, schedule.last?.due_at],
    queryFn: () => unwrap(api.GET("/api/schedules/{schedule_id}/history", { params })),
    enabled: showsHistory,
    placeholderData: keepPreviousData,
  });
  const pausing = useMutation({
    mutationFn: () => unwrap(api.PATCH("/api/schedules/{schedule_id}", { params, body: { paused: !schedule.paused } })),
    onSuccess: refresh,
  });
  const running = useMutation({
    mutationFn: () => unwrap(api.POST("/api/schedules/{schedule_id}/run", { params })),
    onSuccess: refresh,
  });
  const actions = useRole("operator") && (
    <>
      <OnceButton size="xs" variant="default" loading={running.isPending} onClick={() => running.mutate()}>
        Run now
      </OnceButton>
      <OnceButton size="xs" variant="default" loading={pausing.isPending} onClick={() => pausing.mutate()}>
        {schedule.paused ? "Resume" : "Pause"}
      </OnceButton>
      <EditSchedule schedule={schedule} onSaved={refresh} />
      <ConfirmButton
        size="xs"
        label="Remove"
        question={`Remove the schedule ${schedule.name}?`}
        consequence="Its runs stay. Its history, and its consent to overwrite, are removed."
        action={() => unwrap(api.DELETE("/api/schedules/{schedule_id}", { params })).then(refresh)}
      />
    </>
  );
  const firings = (showsHistory && history.data) || (schedule.last ? [schedule.last] : []);
  return (
    <Section title={schedule.name} lead={`${schedule.in_words} (${schedule.cron})`} actions={actions}>
      <Failure error={pausing.error ?? running.error} />
      <Facts
        facts={{
          [schedule.is_diagnosis ? "Watches" : "Runs"]: <Work work={schedule.work} />,
          On: schedule.group ? `every host labelled ${schedule.group}` : schedule.host,
          Next: schedule.paused ? (
            <Paused because={schedule.paused_because} />
          ) : (
            schedule.next_times.map(momentIn).join("; ")
          ),
          Owner: schedule.owner ?? "removed",
          "May overwrite": schedule.consent[0] ? (
            <details>
              <summary>{counted(schedule.consent.length, "device")}</summary>
              <span className="mono">{schedule.consent.join(", ")}</span>
            </details>
          ) : (
            "no device"
          ),
          [showsHistory ? "History" : "Last"]: schedule.last && (
            <Stack gap={4} align="flex-start">
              {firings.map((firing) => (
                <Firing key={firing.due_at} firing={firing} />
              ))}
              <OnceButton size="compact-xs" variant="default" onClick={toggle}>
                {showsHistory ? "Show only the last" : "Show the history"}
              </OnceButton>
            </Stack>
          ),
        }}
      />
    </Section>
  );
}

function Work({ work: { run, diagnosis } }: Pick<Schemas["ScheduleView"], "work">) {
  const kinds = useQuery(layerKindsQuery).data;
  if (diagnosis) {
    const { path, seconds, probe, tail } = diagnosis;
    return [`${path}, for ${duration(seconds)}`, probe && "with probes", tail && "tracing each layer's p99"]
      .filter(Boolean)
      .join(", ");
  }
  return (
    run && (
      <>
        <div>{kinds ? describeStack(run.topology.layers, byKind(kinds)) : run.topology.name}</div>
        {run.workloads.map((workload) => (
          <div key={workload.name}>
            {workload.name}:{" "}
            <Text span inherit c="dimmed">
              {describeWorkload(workload)}
            </Text>
          </div>
        ))}
      </>
    )
  );
}

function Paused({ because }: { because: string | null }) {
  return (
    <>
      <Badge color={because ? "yellow" : "gray"}>paused</Badge> {because}
    </>
  );
}

function Firing({ firing: { due_at, group_run_id, run_ids, skipped } }: { firing: Schemas["FiringView"] }) {
  return (
    <div>
      {moment(due_at)}: {run_ids.length === 0 && "nothing started"}
      {group_run_id ? (
        <TextLink to="/groups/$groupRunId" params={{ groupRunId: String(group_run_id) }}>
          {counted(run_ids.length, "host")}
        </TextLink>
      ) : (
        run_ids.map((id) => (
          <TextLink key={id} to="/runs/$runId" params={{ runId: String(id) }} mr="xs">
            run {id}
          </TextLink>
        ))
      )}
      {skipped.map((why) => (
        <Text key={why} size="sm" c="dimmed" className="wraps">
          Skipped. {why}
        </Text>
      ))}
    </div>
  );
}
