import { Alert, Button, Card, Group, Progress, Stack, Text } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { api, queryClient, unwrap } from "../../api/client";
import { runQuery } from "../../api/queries";
import { useRole } from "../../api/roles";
import type { Run } from "../../api/types";
import { Code } from "../../components/Code";
import { ConfirmButton } from "../../components/Confirm";
import { TextLink } from "../../components/Links";
import { Failure } from "../../components/Page";
import { counted, duration } from "../../lib/format";
import { stepAt } from "./queries";

export function RunProgress({ run, broken }: { run: Run; broken: boolean }) {
  const { progress } = run;
  const operator = useRole("operator");
  const releasing = useMutation({
    mutationFn: () => unwrap(api.POST("/api/runs/{run_id}/release", { params: { path: { run_id: run.id } } })),
    onSuccess: () => queryClient.invalidateQueries(runQuery(run.id)),
  });
  const left = progress.seconds_left === null ? "" : ` · about ${duration(Math.max(10, progress.seconds_left))} left`;
  return (
    <Card>
      <Stack gap="xs">
        <Group justify="space-between" gap="xs">
          <Text fw={600} size="sm" c="bright" className="wraps">
            {progress.held ? "The stack is up. The Set-up tab names its devices and mount points." : progress.activity}{" "}
            {progress.silent_host_id && (
              <TextLink to="/hosts/$hostId" params={{ hostId: String(progress.silent_host_id) }}>
                What to do
              </TextLink>
            )}
          </Text>
          {progress.held ? (
            <Button size="xs" disabled={!operator} loading={releasing.isPending} onClick={() => releasing.mutate()}>
              Release the stack
            </Button>
          ) : (
            <Text size="sm" c="dimmed" className="figure">
              {progress.steps_done} of {progress.step_count} steps{left}
            </Text>
          )}
        </Group>
        <Progress value={Math.round(progress.fraction * 100)} aria-label="Progress" transitionDuration={0} />
        {progress.searching && operator && (
          <Button
            size="xs"
            variant="default"
            mr="auto"
            loading={releasing.isPending}
            onClick={() => releasing.mutate()}
          >
            Stop searching, and confirm the best so far
          </Button>
        )}
        {run.definition?.tuning && run.state === "running" && !progress.searching && !progress.held && (
          <Text size="sm" c="dimmed">
            It tries no new settings. It confirms the best so far, and then ends.
          </Text>
        )}
        {broken && (
          <Text size="sm" c="var(--caution)" role="status">
            The dashboard does not answer. The run goes on without it, and this page catches up when it is back.
          </Text>
        )}
        <Failure error={releasing.error} />
      </Stack>
    </Card>
  );
}

/** Why a run ended early, and whether it cleaned up. */
export function Ending({ run }: { run: Run }) {
  const left = run.hosts.filter((host) => host.leftovers.length > 0);
  const failures = run.hosts.flatMap(({ name, failure }) => (failure ? [{ name, ...failure }] : []));
  if (run.state === "succeeded" && left.length === 0) return null;
  const step = stepAt(run, failures[0]?.step);
  const title = step
    ? `This step failed: ${step.title}`
    : `The run ${run.state === "failed" ? "failed" : `was ${run.state}`}`;
  return (
    <Alert
      color={run.state === "cancelled" && left.length === 0 ? "gray" : "red"}
      title={title}
      styles={{ body: { minWidth: 0 } }}
    >
      <Stack gap="xs">
        {failures.map(({ name, message, command, output }) => (
          <Stack key={name} gap="xs">
            <div className="wraps">{run.hosts.length > 1 ? `${name}: ${message}` : message}</div>
            {command && (
              <Code
                label="The command that failed"
                text={[`$ ${command}`, output].filter(Boolean).join("\n")}
                height={240}
              />
            )}
          </Stack>
        ))}
        {left.map((host) => (
          <div key={host.id} className="wraps">
            <b>
              Clean-up {host.cleaned_up_since ? "failed at first" : "did not finish"} on {host.name}.
            </b>
            {host.leftovers.map((each) => (
              <div key={each}>{each}</div>
            ))}{" "}
            {host.cleaned_up_since ? (
              "It has finished since."
            ) : (
              <>
                Remove the cause, then run there: <code>{host.inventory.command} cleanup</code>
              </>
            )}
          </div>
        ))}
        {left.length === 0 && (
          <div>
            {run.started_at ? "Clean-up finished: nothing of this run is left on the host." : "Nothing had been built."}
          </div>
        )}
        <Resume run={run} />
      </Stack>
    </Alert>
  );
}

function Resume({ run: { id, remainder } }: { run: Run }) {
  if (!useRole("operator") || !remainder) return null;
  const devices = remainder.overwrites.map((each) => `${each.path} on ${each.host} (${each.identity})`);
  const body = { overwrite: remainder.overwrites.map((each) => each.identity) };
  return (
    <ConfirmButton
      label="Resume"
      size="xs"
      mr="auto"
      question={`Run the remaining ${counted(remainder.trials, "trial")}?`}
      consequence={`The stack is built again, and finished trials are kept.${devices.length ? ` This destroys what is on ${devices.join(", ")}.` : ""}`}
      action={() =>
        unwrap(api.POST("/api/runs/{run_id}/resume", { params: { path: { run_id: id } }, body })).then(() =>
          queryClient.resetQueries({ queryKey: ["run", id] }),
        )
      }
    />
  );
}
