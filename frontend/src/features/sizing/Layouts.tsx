import { Card, Stack, Table, Text } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { useNavigate } from "@tanstack/react-router";
import { api, unwrap } from "../../api/client";
import type { Schemas } from "../../api/types";
import { ForOperators } from "../../components/ForOperators";
import { OnceButton } from "../../components/OnceButton";
import { Failure, Section, Warnings } from "../../components/Page";
import { counted, duration, MISSING, size } from "../../lib/format";
import { same } from "../../lib/same";

type Layout = Schemas["SizedLayout"];

const LIMITS = { iops: "IOPS", throughput: "throughput", capacity: "capacity", layout: "its minimum" };

/** One that was saved under a name that was taken has a number after it. */
const isSavedCopy = (saved: { name: string }, made: { name: string }) =>
  saved.name.startsWith(made.name) && same({ ...saved, name: made.name }, made);

export function Layouts({ answer: { layouts, notes } }: { answer: Schemas["Answer"] }) {
  const navigate = useNavigate();
  const testing = useMutation({
    mutationFn: async ({ topology, workload }: Layout) => {
      if (!topology || !workload) return;
      const [topologies, library] = await Promise.all([
        unwrap(api.GET("/api/topologies")),
        unwrap(api.GET("/api/workloads")),
      ]);
      const [saved, load] = await Promise.all([
        topologies.find((own) => isSavedCopy(own.topology, topology)) ??
          unwrap(api.POST("/api/topologies", { body: topology })),
        library.saved.find((own) => isSavedCopy(own.workload, workload)) ??
          unwrap(api.POST("/api/workloads", { body: workload })),
      ]);
      await navigate({ to: "/launch", search: { topology: saved.id, workload: load.id } });
    },
  });
  return (
    <>
      <Card p={0} component="section" aria-label="Layouts">
        <Table.ScrollContainer minWidth={600} type="native">
          <Table horizontalSpacing="xs" verticalSpacing="sm">
            <Table.Thead>
              <Table.Tr>
                <Table.Th>Layout</Table.Th>
                <Table.Th ta="right">Volumes</Table.Th>
                <Table.Th>Set by</Table.Th>
                <Table.Th>Survives</Table.Th>
                <Table.Th ta="right">Usable</Table.Th>
                <Table.Th ta="right">Queue depth</Table.Th>
                <Table.Th ta="right">First sync</Table.Th>
                <Table.Td />
              </Table.Tr>
            </Table.Thead>
            <Table.Tbody>
              {layouts.map((each) => (
                <Table.Tr key={each.layout}>
                  <Table.Th scope="row" fw={550}>
                    {each.title}
                  </Table.Th>
                  <Table.Td className="figure" fw={700} c="bright">
                    {each.volumes ?? MISSING}
                  </Table.Td>
                  {each.binds ? (
                    <>
                      <Table.Td>{LIMITS[each.binds]}</Table.Td>
                      <Table.Td>
                        {each.failures_survived ? counted(each.failures_survived, "failure") : "no failure"}
                      </Table.Td>
                      <Table.Td className="figure">{each.usable_bytes ? size(each.usable_bytes) : MISSING}</Table.Td>
                      <Table.Td className="figure">{each.queue_depth ?? MISSING}</Table.Td>
                      <Table.Td className="figure">
                        {each.sync_seconds ? duration(each.sync_seconds) : MISSING}
                      </Table.Td>
                      <Table.Td ta="right" py={4}>
                        <ForOperators>
                          <OnceButton
                            size="xs"
                            variant="default"
                            aria-label={`Test it: ${each.title}`}
                            title={
                              each.topology
                                ? "Saves a topology and a workload, and opens the launch page"
                                : "One layer takes at most 64 devices"
                            }
                            disabled={!each.topology}
                            loading={testing.isPending && testing.variables === each}
                            onClick={() => testing.mutate(each)}
                          >
                            Test it
                          </OnceButton>
                        </ForOperators>
                      </Table.Td>
                    </>
                  ) : (
                    <Table.Td colSpan={6} c="var(--caution)">
                      {each.unreachable}
                      {each.sync_seconds ? ` Its first sync takes ${duration(each.sync_seconds)}.` : ""}
                    </Table.Td>
                  )}
                </Table.Tr>
              ))}
            </Table.Tbody>
          </Table>
        </Table.ScrollContainer>
      </Card>
      <Failure error={testing.error} />
      <Warnings warnings={notes} />
      <Section
        title="The arithmetic"
        lead="It assumes that a volume takes reads and writes equally fast, and an even spread of load."
      >
        <Stack gap="sm">
          {layouts.map(({ layout, title, arithmetic }) => (
            <div key={layout}>
              <Text size="sm" fw={600} c="bright">
                {title}
              </Text>
              {arithmetic.map((line) => (
                <Text key={line} size="sm">
                  {line}
                </Text>
              ))}
            </div>
          ))}
        </Stack>
      </Section>
    </>
  );
}
