import { Badge, Group, Table, Text } from "@mantine/core";
import { TextLink } from "../../components/Links";
import { exactMoment, moment } from "../../lib/format";
import { causeOf, hasStalled, type Incident, kindOf, lengthOf } from "./incidents";

export function IncidentBadge({ incident }: { incident: Incident }) {
  return (
    <Badge color={hasStalled(incident) ? "red" : "yellow"} miw="max-content">
      {kindOf(incident).toLowerCase()}
      {incident.state === "lasting" && ", now"}
    </Badge>
  );
}

export function IncidentTable({ incidents }: { incidents: Incident[] }) {
  return (
    <Table verticalSpacing="xs" aria-label="Incidents">
      <Table.Thead>
        <Table.Tr>
          <Table.Th>Began</Table.Th>
          <Table.Th visibleFrom="sm">Lasted</Table.Th>
          <Table.Th>Cause</Table.Th>
        </Table.Tr>
      </Table.Thead>
      <Table.Tbody>
        {incidents.map((incident) => (
          <Table.Tr key={incident.id} style={{ verticalAlign: "top" }}>
            <Table.Td w="15rem">
              <TextLink to="/incidents/$incidentId" params={{ incidentId: String(incident.id) }}>
                {exactMoment(incident.began)}
              </TextLink>
              {incident.times > 1 && (
                <Text size="xs" c="dimmed">
                  Recurs: {incident.times} times since {moment(incident.first_began)}
                </Text>
              )}
            </Table.Td>
            <Table.Td w="8rem" visibleFrom="sm">
              {lengthOf(incident)}
            </Table.Td>
            <Table.Td className="wraps">
              <Group gap={6}>
                <IncidentBadge incident={incident} />
                <Text size="sm" fw={600}>
                  {incident.path}
                </Text>
              </Group>
              {causeOf(incident)}
            </Table.Td>
          </Table.Tr>
        ))}
      </Table.Tbody>
    </Table>
  );
}
