import { Button, Group, List, Modal, Stack, Text } from "@mantine/core";
import { useDisclosure } from "@mantine/hooks";
import { useMutation, useQuery } from "@tanstack/react-query";
import { useNavigate } from "@tanstack/react-router";
import { api, queryClient, unwrap } from "../../api/client";
import { workloadsQuery } from "../../api/queries";
import type { Workload } from "../../api/types";
import { describeWorkload } from "../../components/describe";
import { OnceButton } from "../../components/OnceButton";
import { Failure } from "../../components/Page";

export function WorkloadFromTraffic({ runId }: { runId: number }) {
  const [opened, { open, close }] = useDisclosure();
  const navigate = useNavigate();
  const made = useQuery({
    queryKey: ["run", runId, "workload"],
    queryFn: () => unwrap(api.GET("/api/runs/{run_id}/workload", { params: { path: { run_id: runId } } })),
    enabled: opened,
  });
  const saving = useMutation({
    mutationFn: async (body: Workload) => {
      const { id } = await unwrap(api.POST("/api/workloads", { body }));
      await queryClient.refetchQueries(workloadsQuery);
      await navigate({ to: "/workloads", search: { saved: id } });
    },
  });
  const workload = made.data?.workload;
  return (
    <>
      <Button variant="default" onClick={open}>
        Make a workload from this traffic
      </Button>
      <Modal opened={opened} onClose={close} title="Make a workload from this traffic" size="lg">
        <Stack gap="sm">
          <Failure error={made.error ?? saving.error} />
          {workload && (
            <>
              <Text size="sm" className="wraps">
                <b>{workload.name}</b>: {describeWorkload(workload)}
              </Text>
              <List size="sm" spacing={4}>
                {made.data?.caveats.map((caveat) => (
                  <List.Item key={caveat}>{caveat}</List.Item>
                ))}
              </List>
              <Group justify="flex-end">
                <OnceButton loading={saving.isPending} onClick={() => saving.mutate(workload)}>
                  Save and edit
                </OnceButton>
              </Group>
            </>
          )}
        </Stack>
      </Modal>
    </>
  );
}
