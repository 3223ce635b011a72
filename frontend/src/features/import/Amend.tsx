import { Button, Group, Stack, Text, Textarea, TextInput } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { api, unwrap } from "../../api/client";
import type { Contents } from "../../api/types";
import { Failure } from "../../components/Page";

type Props = { digest: string; contents: Contents; onAmended: (digest: string, contents: Contents) => void };
type Amendment = { since?: string; until?: string; at?: string; lsblk?: string };

/** For a long recording, such as a day's sa file: one time of it, and the tree that it lacks. */
export function Amend({ digest, contents, onAmended }: Props) {
  const [since, setSince] = useState("");
  const [until, setUntil] = useState("");
  const [lsblk, setLsblk] = useState("");
  const amending = useMutation({
    mutationFn: async (amendment: Amendment) => {
      const body = { at: null, since: null, until: null, lsblk: "", ...amendment };
      const upload = await unwrap(api.POST("/api/uploads/{digest}/amended", { params: { path: { digest } }, body }));
      onAmended(upload.digest, upload.contents as Contents);
      setLsblk("");
    },
  });
  const has = (kind: string) => contents.understood.some((span) => span.kind === kind);
  const isTimed = contents.items.some(({ stretch }) => stretch?.clock);
  const lacksTree = contents.diagnoses.length > 0 && !has("lsblk");
  const [from, to] = [since.trim(), until.trim()];
  const time = to ? { since: from, until: to } : from ? { at: from } : {};
  if (!isTimed && !lacksTree) return null;
  return (
    <form
      onSubmit={(event) => {
        event.preventDefault();
        amending.mutate({ ...time, lsblk });
      }}
    >
      <Stack gap="xs">
        <Group gap="xs" align="flex-end">
          {isTimed && (
            <>
              <TextInput
                size="xs"
                label="Slow at, or from"
                placeholder="03:10"
                required={Boolean(to)}
                value={since}
                onChange={({ target }) => setSince(target.value)}
              />
              <TextInput size="xs" label="To" value={until} onChange={({ target }) => setUntil(target.value)} />
            </>
          )}
          {lacksTree && (
            <Textarea
              size="xs"
              label="That host's lsblk, for names and layers"
              rows={lsblk ? 6 : 1}
              flex="1 1 260px"
              wrap="off"
              classNames={{ input: "mono" }}
              value={lsblk}
              onChange={({ target }) => setLsblk(target.value)}
            />
          )}
          <Button
            type="submit"
            size="xs"
            variant="default"
            disabled={!(from || to || lsblk.trim())}
            loading={amending.isPending}
          >
            Read it again
          </Button>
        </Group>
        {contents.chosen_time && (
          <Group gap="xs">
            <Text size="sm">Only the time {contents.chosen_time} is read.</Text>
            <Button
              size="compact-xs"
              variant="default"
              onClick={() => {
                setSince("");
                setUntil("");
                amending.mutate({ at: "" });
              }}
            >
              Read all of it
            </Button>
          </Group>
        )}
        <Failure error={amending.error} />
      </Stack>
    </form>
  );
}
