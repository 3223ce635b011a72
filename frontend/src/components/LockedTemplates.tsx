import { Card, List, SimpleGrid, Stack, Text, Title } from "@mantine/core";
import type { Schemas } from "../api/types";
import { counted } from "../lib/format";
import { TextLink } from "./Links";

type Template = Schemas["TemplateView"];

const MOST_IN_VIEW = 3;

/** Each reason once, with the one that holds back most templates first. */
function obstaclesOf(templates: Template[]): string[] {
  const hasSeveralHosts = new Set(templates.map(({ host }) => host)).size > 1;
  const titles = new Map<string, string[]>();
  for (const { host, reasons, title } of templates) {
    for (const reason of reasons) {
      const text = hasSeveralHosts ? `${host}: ${reason}` : reason;
      titles.set(text, [...(titles.get(text) ?? []), title]);
    }
  }
  return [...titles]
    .toSorted(([, a], [, b]) => b.length - a.length)
    .map(([text, own]) => `${text} (${own.length > 2 ? counted(own.length, "template") : own.join("; ")})`);
}

function Lines({ texts }: { texts: string[] }) {
  return (
    <List size="sm" className="wraps">
      {texts.map((text) => (
        <List.Item key={text}>{text}</List.Item>
      ))}
    </List>
  );
}

/** Those that no host in view can run as it stands. */
export function LockedTemplates({ templates }: { templates: Template[] }) {
  if (templates.length === 0) return null;
  const obstacles = obstaclesOf(templates);
  const hosts = [...new Set(templates.map(({ host }) => host))].join(" and ");
  return (
    <Card component="section" aria-label="Templates that need more">
      <Stack gap="xs">
        <Title order={2} c="bright">
          {counted(templates.length, "more template")}, with spare disks and their tools
        </Title>
        <Text size="sm">
          To unlock them, <TextLink to="/hosts">add a host or allow its disks</TextLink>, or try them on emulated hosts
          with <code>make lab</code>. What is in the way on {hosts}:
        </Text>
        <Lines texts={obstacles.slice(0, MOST_IN_VIEW)} />
        {obstacles.length > MOST_IN_VIEW && (
          <Text component="details" size="sm">
            <summary>{obstacles.length - MOST_IN_VIEW} more</summary>
            <Lines texts={obstacles.slice(MOST_IN_VIEW)} />
          </Text>
        )}
        <SimpleGrid cols={{ base: 1, sm: 2, md: 3 }} verticalSpacing="xs" mt="xs">
          {templates.map(({ name, title, host, question }) => (
            <div key={name}>
              <TextLink
                to="/launch"
                search={{ template: name, host: host ?? undefined }}
                aria-label={`Set up ${title}`}
              >
                {title}
              </TextLink>
              <Text size="sm" c="dimmed">
                {question}
              </Text>
            </div>
          ))}
        </SimpleGrid>
      </Stack>
    </Card>
  );
}
