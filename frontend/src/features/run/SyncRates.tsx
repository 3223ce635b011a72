import { Button, Stack, Text } from "@mantine/core";
import { useMutation, useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { api, problemsOf, unwrap } from "../../api/client";
import { formsQuery } from "../../api/queries";
import type { Fields, Run } from "../../api/types";
import { Failure, Section } from "../../components/Page";
import { SchemaForm } from "../../components/SchemaForm";

export function SyncRates({ run }: { run: Run }) {
  const schema = useQuery(formsQuery).data?.sync_rates;
  const [typed, setTyped] = useState<Fields>({});
  const sending = useMutation({
    mutationFn: () =>
      unwrap(api.PUT("/api/runs/{run_id}/sync-rates", { params: { path: { run_id: run.id } }, body: typed })),
  });
  const problems = problemsOf(sending.error);
  return (
    <Section title="Change the sync's rates" lead="Per device, such as 500 MB/s. If empty, the kernel's default.">
      <form
        onSubmit={(event) => {
          event.preventDefault();
          sending.mutate();
        }}
      >
        <Stack gap="sm">
          {schema && (
            <SchemaForm
              schema={schema}
              value={typed}
              understood={sending.data}
              problems={problems}
              onChange={(key, value) => {
                sending.reset();
                setTyped({ ...typed, [key]: value });
              }}
            />
          )}
          {problems.length === 0 && <Failure error={sending.error} />}
          <Button type="submit" variant="default" loading={sending.isPending}>
            Apply
          </Button>
          {sending.isSuccess && (
            <Text size="xs" c="dimmed" role="status">
              Sent. The table shows the new cap once the kernel reports it.
            </Text>
          )}
        </Stack>
      </form>
    </Section>
  );
}
