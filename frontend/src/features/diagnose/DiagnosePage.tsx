import { Anchor, Button, Checkbox, Group, Menu, NativeSelect, Stack, Text, TextInput } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { useSearch } from "@tanstack/react-router";
import { useState } from "react";
import { problemsOf } from "../../api/client";
import { hostStacksQuery, hostsQuery, labelsOf, useDiagnosing, useDiagnosingGroup } from "../../api/queries";
import { useRole } from "../../api/roles";
import type { HostChoice } from "../../api/types";
import { HostStacks } from "../../components/diagnosis/HostStacks";
import { ButtonLink, TextLink } from "../../components/Links";
import { OnceButton } from "../../components/OnceButton";
import { Empty, Failure, Loaded, Page, Section } from "../../components/Page";
import { ScheduleButton } from "../../components/ScheduleButton";
import { OWN_TIME_ZONE } from "../../lib/format";
import { messageAt } from "../../lib/problems";
import { useDraft } from "../../lib/useDraft";

export function DiagnosePage() {
  return (
    <Page
      title="Diagnose a running stack"
      lead={
        <>
          It watches the application's own I/O, and needs no spare disk and no downtime. With no worker there, copy{" "}
          <Anchor inherit underline="always" href="/api/downloads/iostrata-diagnose" download>
            iostrata-diagnose
          </Anchor>{" "}
          to the server and run it, or <TextLink to="/import">paste lsblk with iostat -x</TextLink>.
        </>
      }
    >
      <Loaded query={useQuery(hostsQuery)}>
        {(hosts) => {
          const first = hosts.find(({ state }) => state === "online") ?? hosts[0];
          return first ? (
            <Form hosts={hosts} first={first} />
          ) : (
            <Empty title="There is no host to watch" actions={<ButtonLink to="/hosts">Add a host</ButtonLink>}>
              Watching from here needs a worker on the server.
            </Empty>
          );
        }}
      </Loaded>
    </Page>
  );
}

function Form({ hosts, first }: { hosts: HostChoice[]; first: HostChoice }) {
  const given = useSearch({ from: "/diagnose" });
  const blank = { host: given.host ?? "", path: given.path ?? "", seconds: "60 s", probe: false, tail: false, at: "" };
  const { value: draft, set, forget } = useDraft(`diagnose ${JSON.stringify(given)}`, blank);
  // The one that was shown stays chosen, even if it is retired or goes offline meanwhile.
  const [firstName] = useState(first.name);
  const hostName = draft.host || firstName;
  const host = hosts.find(({ name }) => name === hostName);
  const devices = useQuery({ ...hostStacksQuery(host?.id ?? 0), enabled: Boolean(host) }).data?.devices ?? [];
  // A draft from before the field existed lacks it.
  const at = (draft.at ?? "").trim();
  const when = at ? { at, time_zone: OWN_TIME_ZONE, probe: false, tail: false } : { at: undefined };
  const request = { ...draft, path: draft.path.trim() || undefined, ...when };
  const diagnosing = useDiagnosing();
  const onGroup = useDiagnosingGroup();
  const problems = problemsOf(diagnosing.error);
  const operator = useRole("operator");
  return (
    <>
      <Section title="What to watch">
        <form
          onSubmit={(event) => {
            event.preventDefault();
            if (!diagnosing.isPending) diagnosing.mutate({ ...request, host: hostName }, { onSuccess: forget });
          }}
        >
          <Stack gap="sm">
            <Group align="flex-start">
              <NativeSelect
                label="Host"
                w={200}
                data={[...(host ? [] : [hostName]), ...hosts.map(({ name }) => name)]}
                value={hostName}
                error={host ? messageAt(problems, "host") : "It has been retired, or never enrolled. Choose another."}
                onChange={({ target }) => set({ ...draft, host: target.value })}
              />
              <TextInput
                label="Mount point, folder or device"
                placeholder="Type its path, choose it below, or leave it empty for the whole host"
                flex="1 1 16rem"
                value={draft.path}
                error={messageAt(problems, "path")}
                onChange={({ target }) => set({ ...draft, path: target.value })}
              />
              <TextInput
                label="For how long"
                description="Such as 60 s, 2 h or 3 days"
                inputWrapperOrder={["label", "input", "description", "error"]}
                w={200}
                disabled={!!at}
                value={draft.seconds}
                error={messageAt(problems, "seconds")}
                onChange={({ target }) => set({ ...draft, seconds: target.value })}
              />
              <TextInput
                label="Or at a time in the past"
                description="Such as 03:10, from the recording"
                inputWrapperOrder={["label", "input", "description", "error"]}
                w={220}
                maxLength={64}
                value={draft.at ?? ""}
                error={messageAt(problems, "at")}
                onChange={({ target }) => set({ ...draft, at: target.value })}
              />
            </Group>
            <Checkbox
              label="Then probe each layer"
              description="Sends at most 50 small reads a second to the devices that the host allows to be read, and stops if the application slows. It never writes."
              disabled={!!at}
              checked={request.probe}
              error={messageAt(problems, "probe")}
              onChange={({ target }) => set({ ...draft, probe: target.checked })}
            />
            <Checkbox
              label="Trace each layer's p99"
              description="Times every request in the first ten minutes, which takes CPU time. The host must allow it."
              disabled={!!at}
              checked={request.tail}
              error={messageAt(problems, "tail")}
              onChange={({ target }) => set({ ...draft, tail: target.checked })}
            />
            {problems.length === 0 && <Failure error={diagnosing.error ?? onGroup.error} />}
            <Group>
              <OnceButton type="submit" disabled={!operator || !host} loading={diagnosing.isPending}>
                {at ? "Diagnose that time" : "Start watching"}
              </OnceButton>
              {host && host.labels.length > 0 && (
                <Menu>
                  <Menu.Target>
                    <Button variant="default" disabled={!operator} loading={onGroup.isPending}>
                      {at ? "Diagnose on a group" : "Watch on a group"}
                    </Button>
                  </Menu.Target>
                  <Menu.Dropdown>
                    {host.labels.map((label) => (
                      <Menu.Item
                        key={label}
                        onClick={() =>
                          onGroup.mutate({ diagnosis: { ...request, host: null }, label }, { onSuccess: forget })
                        }
                      >
                        Every host labelled {label}
                      </Menu.Item>
                    ))}
                  </Menu.Dropdown>
                </Menu>
              )}
              <ScheduleButton
                work={{ diagnosis: { ...request, host: hostName } }}
                labels={labelsOf(hosts)}
                disabled={!host}
              />
              <Text size="sm" c="dimmed">
                {operator ? !at && "Start it while the application is slow." : "This needs the operator role."}
              </Text>
            </Group>
          </Stack>
        </form>
      </Section>
      {host && (
        <Section title={`Stacks on ${host.name}`}>
          <HostStacks
            host={host}
            selected={devices.find(({ device }) => device === draft.path.trim())?.id}
            onSelect={(id) => set({ ...draft, path: devices.find((device) => device.id === id)?.device ?? draft.path })}
          />
        </Section>
      )}
    </>
  );
}
