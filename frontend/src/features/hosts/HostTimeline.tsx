import { Button, Group, SegmentedControl, Stack, Text, TextInput } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { useNavigate, useSearch } from "@tanstack/react-router";
import { useState } from "react";
import { api, unwrap } from "../../api/client";
import { useDiagnosing } from "../../api/queries";
import { useRole } from "../../api/roles";
import type { Host, Schemas } from "../../api/types";
import { OnceButton } from "../../components/OnceButton";
import { Failure, Loaded, Section, Warnings } from "../../components/Page";
import { moment, OWN_TIME_ZONE } from "../../lib/format";
import { IncidentTable } from "./IncidentTable";
import { TimelineStrip } from "./TimelineStrip";
import { asLocalInput, type Span } from "./timeAxis";
import "./timeline.css";

const RANGES = { 1: "1 h", 6: "6 h", 24: "24 h", 168: "7 days", 336: "14 days" };
const HOUR_MS = 3_600_000;
const STALE_AFTER_MS = 120_000;
const INCIDENTS_IN_VIEW = 8;

type Timeline = Schemas["Timeline"];

export function HostTimeline({ host }: { host: Host }) {
  const search = useSearch({ from: "/hosts/$hostId" });
  const navigate = useNavigate({ from: "/hosts/$hostId" });
  const timeline = useQuery({
    queryKey: ["timeline", host.id],
    queryFn: () => unwrap(api.GET("/api/hosts/{host_id}/timeline", { params: { path: { host_id: host.id } } })),
    refetchInterval: ({ state }) => (host.state === "online" && state.data && isStale(state.data) ? 1500 : 8000),
  });
  const incidents = useQuery({
    queryKey: ["incidents", host.name],
    queryFn: () => unwrap(api.GET("/api/incidents", { params: { query: { host: host.name } } })),
    select: (all) => all.filter(({ host_id }) => host_id === host.id),
    refetchInterval: 5000,
  });
  const [showsAll, showAll] = useState(false);
  const hours = search.hours && search.hours in RANGES ? search.hours : hoursFor(timeline.data);
  return (
    <Section
      title="Timeline"
      lead={`The await of its slowest stack, in ${OWN_TIME_ZONE} time. Drag across any stretch to diagnose it.`}
      actions={
        <SegmentedControl
          size="xs"
          aria-label="Time shown"
          data={Object.entries(RANGES).map(([value, label]) => ({ value, label }))}
          value={String(hours)}
          onChange={(value) => navigate({ search: { hours: Number(value) }, replace: true, resetScroll: false })}
        />
      }
    >
      <Stack gap="sm">
        <Loaded query={timeline}>{(data) => <Picker host={host} timeline={data} hours={hours} />}</Loaded>
        {incidents.data?.length === 0 && (
          <Text size="sm" c="dimmed">
            It has reported no stall or slow spell.
          </Text>
        )}
        {!!incidents.data?.length && (
          <IncidentTable incidents={incidents.data.slice(0, showsAll ? undefined : INCIDENTS_IN_VIEW)} />
        )}
        {!showsAll && (incidents.data?.length ?? 0) > INCIDENTS_IN_VIEW && (
          <Button variant="default" size="xs" mr="auto" onClick={() => showAll(true)}>
            Show all {incidents.data?.length}
          </Button>
        )}
      </Stack>
    </Section>
  );
}

/** A day, or less while the recording is young. */
function hoursFor(timeline?: Timeline): number {
  const first = timeline?.stretches[0]?.start_ms;
  return [1, 6].find((hours) => timeline && first && Date.parse(timeline.now) - first < hours * HOUR_MS) ?? 24;
}

const isStale = ({ stretches_at, now }: Timeline): boolean =>
  !stretches_at || Date.parse(now) - Date.parse(stretches_at) > STALE_AFTER_MS;

function warningsOf(host: Host, timeline: Timeline): string[] {
  const { is_recording, problem, stretches_at } = timeline;
  const since = stretches_at ? `since ${moment(stretches_at)}` : "yet";
  const unsent = `Its worker has not sent its awaits ${since}, so more may be recorded than is shown. It sends them while it is online and has no run.`;
  return [
    is_recording === false && `Recording is off. To turn it on, run there: ${host.inventory?.command} record on`,
    problem && `Its recording is at risk. ${problem}`,
    isStale(timeline) && host.state !== "online" && unsent,
  ].filter((warning) => typeof warning === "string");
}

function Picker({ host, timeline, hours }: { host: Host; timeline: Timeline; hours: number }) {
  const [asked, ask] = useState({ since: "", until: "", path: "" });
  const diagnosing = useDiagnosing();
  const operator = useRole("operator");
  const now = Date.parse(timeline.now);
  const picked: Span = [Date.parse(asked.since), asked.until ? Date.parse(asked.until) : now];
  const field = (name: keyof typeof asked) => ({
    value: asked[name],
    onChange: ({ target }: { target: HTMLInputElement }) => ask({ ...asked, [name]: target.value }),
  });
  return (
    <>
      <TimelineStrip
        timeline={timeline}
        span={[now - hours * HOUR_MS, now]}
        picked={picked[0] < picked[1] ? picked : undefined}
        onPick={([since, until]) => ask({ ...asked, since: asLocalInput(since), until: asLocalInput(until) })}
      />
      <Group gap="md" fz="xs" c="dimmed">
        <span>
          <span className="timeline-key" data-stall />
          Stall
        </span>
        <span>
          <span className="timeline-key" />
          Slow spell
        </span>
        <span>
          <span className="timeline-key" data-gap />
          Not recorded{isStale(timeline) && ", or not sent yet"}
        </span>
        {isStale(timeline) && host.state === "online" && <span role="status">Asking the host for its awaits…</span>}
      </Group>
      <Warnings warnings={warningsOf(host, timeline)} />
      <Group
        component="form"
        gap="xs"
        align="flex-end"
        onSubmit={(event) => {
          event.preventDefault();
          const request = { ...asked, host: host.name, path: asked.path.trim() || undefined, time_zone: OWN_TIME_ZONE };
          if (!diagnosing.isPending) diagnosing.mutate(request);
        }}
      >
        <TextInput label="From" type="datetime-local" step={1} required withAsterisk={false} {...field("since")} />
        <TextInput label="To" type="datetime-local" step={1} {...field("until")} />
        <TextInput label="Path" placeholder="The whole host" flex="1 1 10rem" {...field("path")} />
        <OnceButton type="submit" disabled={!operator} loading={diagnosing.isPending}>
          Diagnose that time
        </OnceButton>
      </Group>
      <Failure error={diagnosing.error} />
    </>
  );
}
