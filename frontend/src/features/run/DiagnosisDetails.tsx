import { Alert, Button, type ButtonProps, Card, Group, Progress, Stack, Text } from "@mantine/core";
import { useMutation, useQuery } from "@tanstack/react-query";
import { useNavigate } from "@tanstack/react-router";
import { useEffect } from "react";
import { api, queryClient, unwrap } from "../../api/client";
import { isActive, runQuery, topologiesQuery, useDiagnosing } from "../../api/queries";
import { useRole } from "../../api/roles";
import type { Run, Schemas } from "../../api/types";
import { RunBadges, Tags } from "../../components/Badges";
import { describeRun } from "../../components/describe";
import { DiagnosisView } from "../../components/diagnosis/DiagnosisView";
import { ButtonLink, TextLink } from "../../components/Links";
import { OnceButton } from "../../components/OnceButton";
import { Failure, Loaded, Page, Section } from "../../components/Page";
import { RunNote } from "../../components/result/RunNote";
import { ShareButton } from "../../components/ShareButton";
import { duration } from "../../lib/format";
import { GroupLink } from "./GroupLink";
import { ManageMenu } from "./Manage";
import { resultQuery } from "./queries";
import { RunActions } from "./RunActions";
import { SinceTheWatchBefore } from "./SinceTheWatchBefore";
import { WorkloadFromTraffic } from "./WorkloadFromTraffic";

type Watch = Schemas["WatchView"];

export function DiagnosisDetails({ run, watch }: { run: Run; watch: Watch }) {
  const [active, operator] = [isActive(run.state), useRole("operator")];
  const navigate = useNavigate();
  const polled = useQuery({ ...runQuery(run.id), refetchInterval: active && 1000 });
  const result = useQuery(resultQuery(run));
  const { refetch } = result;
  // biome-ignore lint/correctness/useExhaustiveDependencies: each report of the host's is a new revision
  useEffect(() => void refetch({ cancelRefetch: !active }), [run.progress.revision, active]);
  const params = { path: { run_id: run.id } };
  const again = useDiagnosing();
  const stopping = useMutation({
    mutationFn: () => unwrap(api.POST("/api/runs/{run_id}/cancel", { params })),
    onSuccess: () => queryClient.invalidateQueries(runQuery(run.id)),
  });
  const rebuilding = useMutation({
    mutationFn: async () => {
      const body = await unwrap(api.GET("/api/runs/{run_id}/topology", { params }));
      const { id } = await unwrap(api.POST("/api/topologies", { body }));
      await queryClient.refetchQueries(topologiesQuery);
      await navigate({ to: "/topologies/$topologyId", params: { topologyId: String(id) } });
    },
  });
  const { host, path, probe, tail, past } = watch;
  const seconds = past ? 60 : watch.seconds;
  const watchAgain = (label: string, look: ButtonProps = {}) => (
    <OnceButton
      variant="default"
      loading={again.isPending}
      onClick={() => again.mutate({ host, path, seconds, probe, tail })}
      {...look}
    >
      {label}
    </OnceButton>
  );
  const diagnosis = result.data?.diagnoses[0];
  const whileActive = operator && (
    <>
      <Button variant="default" loading={stopping.isPending} onClick={() => stopping.mutate()}>
        Stop, and keep what was seen
      </Button>
      <ShareButton subject={{ runs: [run.id], in_progress: true }} view={{}} />
      <ManageMenu run={run} />
    </>
  );
  const afterwards = (
    <>
      {operator && watchAgain(past ? "Watch it now" : "Watch again")}
      <RunActions run={run} />
    </>
  );
  return (
    <Page
      title={run.name}
      badges={
        <>
          <RunBadges run={run} />
          <Tags tags={run.tags} />
        </>
      }
      lead={
        <>
          {describeRun(run)}
          <GroupLink run={run} />
        </>
      }
      actions={active ? whileActive : afterwards}
    >
      <RunNote note={run.note} />
      <Failure error={again.error ?? stopping.error} />
      {active && <Watching run={run} broken={polled.isError} />}
      {watch.failure && (
        <Alert
          color="red"
          title={`The ${past ? "diagnosis" : "watch"} ${run.state === "failed" ? "failed" : "was interrupted"}`}
          className="wraps"
        >
          {watch.failure} {diagnosis && "This is what it had reported."}
        </Alert>
      )}
      {run.state === "cancelled" && result.data && !diagnosis && (
        <Alert color="gray">It was stopped before its host had reported anything.</Alert>
      )}
      {run.state === "succeeded" && !past && watch.earlier_id && (
        <SinceTheWatchBefore earlier={watch.earlier_id} runId={run.id} />
      )}
      <Loaded query={result}>
        {() =>
          diagnosis && (
            <DiagnosisView
              diagnosis={diagnosis}
              afterRemedy={
                operator &&
                !active &&
                watchAgain("Watch again, after the change", { size: "xs", mr: "auto", className: "on-screen" })
              }
            />
          )
        }
      </Loaded>
      {operator && !active && diagnosis?.layers.some(({ family }) => family !== "Filesystems") && (
        <div className="on-screen">
          <Section
            title="Try it on spare disks"
            lead="Measure a copy of this stack, under a load like the one that it had."
          >
            <Group gap="xs">
              <OnceButton variant="default" loading={rebuilding.isPending} onClick={() => rebuilding.mutate()}>
                Rebuild on spare disks
              </OnceButton>
              <WorkloadFromTraffic runId={run.id} />
              <ButtonLink to="/launch" search={{ tune: run.id }} variant="default">
                Win it back: tune a copy
              </ButtonLink>
              {diagnosis.causes[0]?.code === "busy-process" && (
                <ButtonLink to="/launch" search={{ template: "commits-beside-a-backup", host }} variant="default">
                  Compare ext4 and XFS beside a backup
                </ButtonLink>
              )}
            </Group>
            <Failure error={rebuilding.error} />
          </Section>
        </div>
      )}
    </Page>
  );
}

function Watching({ run: { progress }, broken }: { run: Run; broken: boolean }) {
  return (
    <Card>
      <Stack gap="xs">
        <Group justify="space-between" gap="xs">
          <Text fw={600} size="sm" c="bright" className="wraps">
            {progress.activity}{" "}
            {progress.silent_host_id && (
              <TextLink to="/hosts/$hostId" params={{ hostId: String(progress.silent_host_id) }}>
                What to do
              </TextLink>
            )}
          </Text>
          <Text size="sm" c="dimmed" className="figure">
            {progress.seconds_left !== null && `${duration(progress.seconds_left)} left`}
          </Text>
        </Group>
        <Progress value={Math.round(progress.fraction * 100)} aria-label="Progress" transitionDuration={0} />
        {broken && (
          <Text size="sm" c="var(--caution)" role="status">
            The dashboard does not answer. The watch goes on without it, and this page catches up when it is back.
          </Text>
        )}
      </Stack>
    </Card>
  );
}
