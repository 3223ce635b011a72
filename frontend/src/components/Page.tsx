import { Alert, Button, Card, Center, Group, Loader, Stack, Text, Title } from "@mantine/core";
import { useDocumentTitle } from "@mantine/hooks";
import { IconAlertTriangle } from "@tabler/icons-react";
import type { UseQueryResult } from "@tanstack/react-query";
import { Fragment, type ReactNode } from "react";

type PageProps = { title: string; badges?: ReactNode; lead?: ReactNode; actions?: ReactNode; children: ReactNode };

export function Page({ title, badges, lead, actions, children }: PageProps) {
  useDocumentTitle(`${title} · iostrata`);
  return (
    <Stack>
      <Group justify="space-between" align="flex-start">
        <div style={{ flex: "1 1 22rem", minWidth: 0 }}>
          <Group gap="xs">
            <Title c="bright">{title}</Title>
            {badges}
          </Group>
          {lead && (
            <Text component="div" c="dimmed" size="sm" mt={4}>
              {lead}
            </Text>
          )}
        </div>
        {actions && (
          <Group gap="xs" className="on-screen">
            {actions}
          </Group>
        )}
      </Group>
      {children}
    </Stack>
  );
}

type SectionProps = { title: string; lead?: ReactNode; actions?: ReactNode; children: ReactNode };

export function Section({ title, lead, actions, children }: SectionProps) {
  return (
    <Card component="section" aria-label={title}>
      <Group justify="space-between" align="flex-start" mb="sm" gap="xs">
        <div style={{ flex: lead ? "1 1 20rem" : "1 1 10rem" }}>
          <Title order={2} c="bright" className="wraps">
            {title}
          </Title>
          {lead && (
            <Text c="dimmed" size="sm">
              {lead}
            </Text>
          )}
        </div>
        {actions && <Group gap="xs">{actions}</Group>}
      </Group>
      {children}
    </Card>
  );
}

export function Empty({ title, actions, children }: { title: string; actions?: ReactNode; children: ReactNode }) {
  return (
    <Card py={48}>
      <Stack align="center" gap="sm" ta="center" maw={560} mx="auto">
        <Title order={2} c="bright">
          {title}
        </Title>
        <Text c="dimmed" size="sm">
          {children}
        </Text>
        {actions && <Group justify="center">{actions}</Group>}
      </Stack>
    </Card>
  );
}

export function Failure({ error, retry }: { error: Error | null; retry?: () => void }) {
  if (!error) return null;
  return (
    <Alert color="red" icon={<IconAlertTriangle />} style={{ whiteSpace: "pre-line" }}>
      <Group justify="space-between">
        {error.message}
        {retry && (
          <Button size="xs" variant="default" onClick={retry}>
            Try again
          </Button>
        )}
      </Group>
    </Alert>
  );
}

/** Keeps showing the data that it has when a later refresh fails. */
export function Loaded<T>({ query, children }: { query: UseQueryResult<T>; children: (data: T) => ReactNode }) {
  if (query.data !== undefined) return children(query.data);
  if (query.error && "status" in query.error && query.error.status === 404) {
    return <Empty title={query.error.message.replace(/\.$/, "")}>It may have been deleted.</Empty>;
  }
  if (query.error) return <Failure error={query.error} retry={() => void query.refetch()} />;
  return (
    <Center py={64} role="status" aria-label="Loading">
      <Loader size="sm" />
    </Center>
  );
}

export function Facts({ facts }: { facts: Record<string, ReactNode> }) {
  return (
    <dl className="facts">
      {Object.entries(facts)
        .filter(([, value]) => value !== null && value !== undefined)
        .map(([name, value]) => (
          <Fragment key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </Fragment>
        ))}
    </dl>
  );
}

export function Warnings({ warnings }: { warnings: string[] }) {
  if (warnings.length === 0) return null;
  return (
    <Alert color="yellow" icon={<IconAlertTriangle />} p="sm" role="note">
      <Stack gap={6}>
        {[...new Set(warnings)].map((warning) => (
          <div key={warning}>{warning}</div>
        ))}
      </Stack>
    </Alert>
  );
}
