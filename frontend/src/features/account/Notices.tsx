import { Badge, Checkbox, Group, Stack, Text, TextInput } from "@mantine/core";
import { useMutation, useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { api, problemsOf, queryClient, unwrap } from "../../api/client";
import type { Schemas } from "../../api/types";
import { ConfirmButton } from "../../components/Confirm";
import { OnceButton } from "../../components/OnceButton";
import { Failure, Section } from "../../components/Page";
import { counted, moment } from "../../lib/format";
import { messageAt } from "../../lib/problems";

type Destination = Schemas["DestinationView"];
type Event = Destination["events"][number];

const EVENTS: Record<Event, string> = {
  ended: "A run ended",
  failed: "A run or schedule failed",
  regression: "A regression",
  "objective-missed": "A missed objective",
  "host-lost": "A lost host",
  incident: "A stall or slow spell",
};
const COLOURS = { sent: "teal", waiting: "yellow", failed: "red" };
const SENT_IN_VIEW = 5;

const refresh = () => queryClient.invalidateQueries({ queryKey: ["notices"] });

export function Notices() {
  const destinations = useQuery({
    queryKey: ["notices", "destinations"],
    queryFn: () => unwrap(api.GET("/api/destinations")),
  });
  const { data: notices = [] } = useQuery({
    queryKey: ["notices", "latest"],
    queryFn: () => unwrap(api.GET("/api/notices")),
    refetchInterval: 5000,
  });
  const unsent = notices.filter(({ state }) => state !== "sent").length;
  return (
    <Section
      title="Notices"
      lead="To Slack, Teams, mail or a webhook, by an Apprise address that is never shown again."
    >
      <Stack>
        <Failure error={destinations.error} />
        {destinations.data?.map((destination) => (
          <DestinationRow key={destination.id} destination={destination} />
        ))}
        <NewDestination />
        {notices.slice(0, unsent + SENT_IN_VIEW).map((notice) => (
          <NoticeRow key={notice.id} notice={notice} />
        ))}
      </Stack>
    </Section>
  );
}

function DestinationRow({ destination: { id, name, service, events } }: { destination: Destination }) {
  const params = { path: { destination_id: id } };
  const trying = useMutation({
    mutationFn: () => unwrap(api.POST("/api/destinations/{destination_id}/test", { params })),
  });
  const error = trying.error?.message ?? trying.data?.error;
  return (
    <Group gap="xs">
      <Text size="sm" flex="1 1 16rem" className="wraps">
        <b>{name}</b>
        {name !== service && ` (${service})`}: {events.map((event) => EVENTS[event].toLowerCase()).join(", ")}.{" "}
        <Text span inherit role="status" c={error ? "var(--mantine-color-error)" : "dimmed"}>
          {error ?? (trying.isSuccess && "The test was accepted.")}
        </Text>
      </Text>
      <OnceButton size="xs" variant="default" loading={trying.isPending} onClick={() => trying.mutate()}>
        Send a test
      </OnceButton>
      <ConfirmButton
        size="xs"
        label="Remove"
        question={`Remove the destination ${name}?`}
        consequence="The notices that wait for it are not sent."
        action={() => unwrap(api.DELETE("/api/destinations/{destination_id}", { params })).then(refresh)}
      />
    </Group>
  );
}

function NewDestination() {
  const [body, setBody] = useState({ url: "", name: "", events: ["failed", "regression", "host-lost"] as Event[] });
  const adding = useMutation({
    mutationFn: () => unwrap(api.POST("/api/destinations", { body })),
    onSuccess: () => {
      setBody({ ...body, url: "", name: "" });
      return refresh();
    },
  });
  return (
    <Stack
      component="form"
      gap="xs"
      onSubmit={(event) => {
        event.preventDefault();
        adding.mutate();
      }}
    >
      <Group align="flex-start">
        <TextInput
          flex="2 1 16rem"
          aria-label="Apprise address"
          placeholder="https://…, slack://…, workflows://… or mailtos://…"
          autoComplete="off"
          value={body.url}
          error={messageAt(problemsOf(adding.error)) ?? adding.error?.message}
          onChange={({ target }) => setBody({ ...body, url: target.value })}
        />
        <TextInput
          flex="1 1 10rem"
          aria-label="What to call it"
          placeholder="What to call it"
          value={body.name}
          onChange={({ target }) => setBody({ ...body, name: target.value })}
        />
        <OnceButton type="submit" disabled={body.events.length === 0} loading={adding.isPending}>
          Add the destination
        </OnceButton>
      </Group>
      <Checkbox.Group
        aria-label="Tell it of"
        value={body.events}
        onChange={(events) => setBody({ ...body, events: events as Event[] })}
      >
        <Group>
          {Object.entries(EVENTS).map(([value, label]) => (
            <Checkbox key={value} value={value} label={label} />
          ))}
        </Group>
      </Checkbox.Group>
    </Stack>
  );
}

function NoticeRow({ notice }: { notice: Schemas["NoticeView"] }) {
  const retrying = useMutation({
    mutationFn: () =>
      unwrap(api.POST("/api/notices/{notice_id}/retry", { params: { path: { notice_id: notice.id } } })),
    onSettled: refresh,
  });
  return (
    <Group gap="xs" wrap="nowrap" align="flex-start">
      <Badge color={COLOURS[notice.state]} miw="4.5rem">
        {notice.state}
      </Badge>
      <Text size="sm" flex={1} className="wraps">
        {notice.title}
        <Text span size="xs" c="dimmed" display="block">
          Notice {notice.id} to {notice.destination.name}, {moment(notice.created_at)}. {notice.error}{" "}
          {notice.error && notice.attempts > 0 && `It was tried ${counted(notice.attempts, "time")}.`}
        </Text>
      </Text>
      {notice.state === "failed" && (
        <OnceButton size="xs" variant="default" loading={retrying.isPending} onClick={() => retrying.mutate()}>
          Try again
        </OnceButton>
      )}
    </Group>
  );
}
