import { Button, Table, Text, TextInput } from "@mantine/core";
import { useDebouncedValue } from "@mantine/hooks";
import { keepPreviousData, useInfiniteQuery } from "@tanstack/react-query";
import { useState } from "react";
import { api, unwrap } from "../../api/client";
import { Failure, Section } from "../../components/Page";
import { moment } from "../../lib/format";

const PAGE_ENTRIES = 100;

export function AuditLog() {
  const [typed, setTyped] = useState("");
  const [text] = useDebouncedValue(typed, 250);
  const log = useInfiniteQuery({
    queryKey: ["audit", text],
    queryFn: ({ pageParam }) => unwrap(api.GET("/api/audit", { params: { query: { text, before: pageParam } } })),
    initialPageParam: undefined as number | undefined,
    getNextPageParam: (page) => page[PAGE_ENTRIES - 1]?.id,
    placeholderData: keepPreviousData,
  });
  const entries = log.data?.pages.flat();
  return (
    <Section
      title="Audit log"
      actions={
        <TextInput
          size="xs"
          type="search"
          aria-label="Search the log"
          placeholder="Search"
          maxLength={120}
          value={typed}
          onChange={({ target }) => setTyped(target.value)}
        />
      }
    >
      <Failure error={log.error} />
      <Table verticalSpacing={4} className="stacks-on-phones">
        <Table.Thead>
          <Table.Tr>
            {["When", "Who", "Did", "From"].map((title) => (
              <Table.Th key={title}>{title}</Table.Th>
            ))}
          </Table.Tr>
        </Table.Thead>
        <Table.Tbody>
          {entries?.map(({ id, at, actor, action, subject, address }) => (
            <Table.Tr key={id}>
              <Table.Td w={200}>{moment(at)}</Table.Td>
              <Table.Td className="wraps">{actor}</Table.Td>
              <Table.Td className="wraps">
                <b>{action}</b> {subject}
              </Table.Td>
              <Table.Td>{address}</Table.Td>
            </Table.Tr>
          ))}
        </Table.Tbody>
      </Table>
      {entries?.length === 0 && (
        <Text size="sm" c="dimmed">
          No entry matches.
        </Text>
      )}
      {log.hasNextPage && (
        <Button size="xs" variant="default" mr="auto" onClick={() => log.fetchNextPage()}>
          Older entries
        </Button>
      )}
    </Section>
  );
}
