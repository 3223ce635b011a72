import { Alert, Group, Loader, NativeSelect, Stack, Text } from "@mantine/core";
import { keepPreviousData, useMutation, useQuery } from "@tanstack/react-query";
import { useSearch } from "@tanstack/react-router";
import { useState } from "react";
import { api, unwrap } from "../../api/client";
import { useRole } from "../../api/roles";
import type { Host, Schemas } from "../../api/types";
import { Code } from "../../components/Code";
import { ButtonLink, TextLink } from "../../components/Links";
import { OnceButton } from "../../components/OnceButton";
import { Empty, Failure, Loaded, Page, Section, Warnings } from "../../components/Page";
import { HAD_AN_INCIDENT, HOST_STATES, HostList } from "./HostList";

export function HostsPage() {
  const search = useSearch({ from: "/hosts" });
  const query = {
    ...search,
    state: HOST_STATES.find((each) => each === search.state),
    had_incident: search.state === HAD_AN_INCIDENT,
    page: Math.max(1, search.page ?? 1),
  };
  const hosts = useQuery({
    queryKey: ["hosts", query],
    queryFn: () => unwrap(api.GET("/api/fleet", { params: { query } })),
    placeholderData: keepPreviousData,
    refetchInterval: 3000,
  });
  const newest = hosts.data?.newest;
  const enrolling = useMutation({ mutationFn: (_newestId: number) => unwrap(api.POST("/api/enrolments")) });
  const add = useRole("admin") && (
    <OnceButton loading={enrolling.isPending} onClick={() => enrolling.mutate(newest?.id ?? 0)}>
      Add a host
    </OnceButton>
  );
  const newcomer = newest && newest.id > (enrolling.variables ?? 0) ? newest : undefined;
  return (
    <Page
      title="Hosts"
      lead="Machines with a worker. Each decides for itself what iostrata may touch."
      actions={
        newest && (
          <>
            <ButtonLink to="/schedules" variant="default">
              Schedules and group runs
            </ButtonLink>
            {add}
          </>
        )
      }
    >
      <Failure error={enrolling.error} />
      {enrolling.data && <Enrolment enrolment={enrolling.data} newcomer={newcomer} />}
      <Loaded query={hosts}>
        {(fleet) =>
          newest ? (
            <HostList fleet={fleet} />
          ) : (
            !enrolling.data && (
              <Empty title="No hosts yet" actions={add}>
                A host runs a small worker, which builds the stack and runs fio. Adding one takes a few commands.
              </Empty>
            )
          )
        }
      </Loaded>
    </Page>
  );
}

function Enrolment({ enrolment, newcomer }: { enrolment: Schemas["EnrolmentView"]; newcomer?: Host }) {
  const [system, setSystem] = useState(enrolment.systems[0]?.title);
  const commands = enrolment.systems.find(({ title }) => title === system)?.commands ?? enrolment.commands;
  const unreachable =
    "This dashboard listens only on loopback. For other machines to reach it, restart it with: iostrata up --listen";
  return (
    <Section
      title="Add a host"
      lead="Run these on the host. The worker and its Python packages come from this dashboard, so the host needs only its own system's packages. The token works once, within a day."
    >
      <Stack gap="sm">
        <Warnings warnings={enrolment.reachable ? [] : [unreachable]} />
        <NativeSelect
          label="The host's system"
          maw="24rem"
          data={enrolment.systems.map(({ title }) => title)}
          value={system}
          onChange={(event) => setSystem(event.currentTarget.value)}
        />
        <Code label="Enrolment commands" text={commands.join("\n")} />
        <Text size="sm">
          The worker also records the host's storage counters each second, so that{" "}
          <TextLink to="/manual/$page" params={{ page: "past" }}>
            the past can be diagnosed
          </TextLink>
          . The recording stays on the host, within 200 MB and 14 days, and the evidence of each stall or slow spell
          comes here. To end that, run there: <code>sudo iostrata-worker record off</code>
        </Text>
        {newcomer?.inventory ? (
          <Alert color="teal">
            <TextLink to="/hosts/$hostId" params={{ hostId: String(newcomer.id) }}>
              {newcomer.name}
            </TextLink>{" "}
            has joined. Its page shows how to allow devices.
          </Alert>
        ) : (
          <Group gap="xs" role="status">
            <Loader size="xs" />
            <Text size="sm" c="dimmed">
              {newcomer ? `${newcomer.name} is enrolled. Waiting for its worker to start.` : "Waiting for the host."}
            </Text>
          </Group>
        )}
      </Stack>
    </Section>
  );
}
