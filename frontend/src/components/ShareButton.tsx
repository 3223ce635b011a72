import { Anchor, Button, Card, Checkbox, Group, Modal, NativeSelect, Stack, Text } from "@mantine/core";
import { useDisclosure } from "@mantine/hooks";
import { IconLink } from "@tabler/icons-react";
import { queryOptions, useMutation, useQuery } from "@tanstack/react-query";
import { api, queryClient, unwrap } from "../api/client";
import type { Schemas } from "../api/types";
import { copy } from "../lib/download";
import { moment } from "../lib/format";
import { Code } from "./Code";
import { HiddenInLink } from "./HiddenInLink";
import { OnceButton } from "./OnceButton";
import { Failure, Warnings } from "./Page";
import type { View } from "./result/view";

export type Subject = Schemas["ComparisonRequest"] &
  Pick<Schemas["ExportRequest"], "group_run" | "write_up" | "in_progress">;
type Link = Schemas["ShareView"];

const EXPIRIES = [
  { value: "1", label: "Expires in a day" },
  { value: "7", label: "Expires in a week" },
  { value: "30", label: "Expires in 30 days" },
  { value: "365", label: "Expires in a year" },
];

export const sharesQuery = (run?: number) =>
  queryOptions({
    queryKey: ["shares", run],
    queryFn: () => unwrap(api.GET("/api/shares", { params: { query: { run } } })),
  });

export const reportRequest = (subject: Subject, { from, to, reduce, ...view }: View): Schemas["ExportRequest"] => ({
  ...subject,
  view: { ...view, from_ms: from, to_ms: to, reduce: reduce === "min" || reduce === "max" ? reduce : null },
});

const refresh = () => queryClient.invalidateQueries({ queryKey: ["shares"] });

/** The first click makes a link. Once there are some, it shows them, so that none is made unawares. */
export function ShareButton({ subject, view }: { subject: Subject; view: View }) {
  const [opened, { open, close }] = useDisclosure();
  const runs = [...new Set(subject.write_up?.parts.flatMap((part) => part.runs) ?? subject.runs)];
  const shares = useQuery(sharesQuery(runs[0]));
  const own = (all: Link[] = []) =>
    all.filter((link) =>
      subject.group_run || link.group_run_id
        ? link.group_run_id === subject.group_run
        : link.run_ids.toSorted().join() === runs.toSorted().join() &&
          link.write_up_title === (subject.write_up?.title ?? null),
    );
  const creating = useMutation({
    mutationFn: () => unwrap(api.POST("/api/shares", { body: reportRequest(subject, view) })),
    onSuccess: (link) => {
      copy(link.url);
      return refresh();
    },
  });
  const links = own(shares.data);
  const share = () => {
    open();
    if (links.length === 0) creating.mutate();
  };
  return (
    <>
      <OnceButton leftSection={<IconLink size={16} />} disabled={shares.isPending} onClick={share}>
        Share
      </OnceButton>
      <Modal opened={opened} onClose={close} title="Share" size="lg">
        <Stack>
          <Text size="sm">
            A link opens with no account, and shows only this page as it was when the link was made.
            {links.some((link) => link.is_following) && " A run in progress is followed until it ends."}
            {creating.isSuccess && links.length > 0 && " The new link is on your clipboard."}
          </Text>
          {links.some((link) => /\/\/(127\.0\.0\.1|localhost|\[::1])[:/]/.test(link.url)) && (
            <Warnings
              warnings={[
                "This address opens only on this machine. For others, export an HTML file, or start the dashboard with --listen.",
              ]}
            />
          )}
          <Failure error={creating.error} />
          {links.map((link) => (
            <LinkCard key={link.id} link={link} />
          ))}
          <OnceButton variant="default" mr="auto" loading={creating.isPending} onClick={() => creating.mutate()}>
            {links.length ? "Make another, of the page as it is now" : "Make a link"}
          </OnceButton>
        </Stack>
      </Modal>
    </>
  );
}

export function LinkCard({ link }: { link: Link }) {
  const params = { path: { share_id: link.id } };
  const editing = useMutation({
    scope: { id: `share ${link.id}` }, // in order, so that a quick second edit is the one that stays
    mutationFn: (body: Schemas["ShareEdit"]) => unwrap(api.PATCH("/api/shares/{share_id}", { params, body })),
    onSuccess: refresh,
  });
  const revoking = useMutation({
    mutationFn: () => unwrap(api.DELETE("/api/shares/{share_id}", { params })),
    onSuccess: refresh,
  });
  const current = link.expires_at ? [{ value: "current", label: `Expires ${moment(link.expires_at)}` }] : [];
  return (
    <Card padding="sm">
      <Stack gap="xs">
        <Code label="Link" text={link.url} />
        <Group gap="sm">
          <Checkbox
            label="Hide host names, addresses and serials"
            checked={(editing.isPending ? editing.variables.hide_hosts : undefined) ?? link.hide_hosts}
            onChange={({ target }) => editing.mutate({ hide_hosts: target.checked })}
          />
          <NativeSelect
            size="xs"
            aria-label="Expiry"
            data={[...current, { value: "", label: "Never expires" }, ...EXPIRIES]}
            value={current[0]?.value ?? ""}
            onChange={({ target }) => editing.mutate({ expires_in_days: Number(target.value) || null })}
          />
        </Group>
        {(link.hide_hosts || link.hidden_words.length > 0) && (
          <HiddenInLink
            link={link}
            words={(editing.isPending ? editing.variables.hidden_words : undefined) ?? link.hidden_words}
            onWords={(hidden_words) => editing.mutate({ hidden_words })}
          />
        )}
        <Group gap="sm">
          <Text size="xs" c="dimmed" mr="auto" className="wraps">
            {link.write_up_title && `${link.write_up_title} · `}
            {link.run_ids.length > 1 ? "Runs" : "Run"} {link.run_ids.join(", ")} · made by {link.author},{" "}
            {moment(link.created_at)}
          </Text>
          <Anchor size="sm" underline="always" href={link.url} target="_blank">
            Open
          </Anchor>
          <Button size="xs" variant="default" loading={revoking.isPending} onClick={() => revoking.mutate()}>
            Revoke
          </Button>
        </Group>
        <Failure error={editing.error ?? revoking.error} />
      </Stack>
    </Card>
  );
}
