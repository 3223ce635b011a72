import { Tabs } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { useParams } from "@tanstack/react-router";
import { api, queryClient, unwrap } from "../../api/client";
import { isActive, runQuery } from "../../api/queries";
import type { Run } from "../../api/types";
import { EmulatedBadge, StateBadge } from "../../components/Badges";
import { ConfirmButton } from "../../components/Confirm";
import { ButtonLink } from "../../components/Links";
import { Loaded, Page } from "../../components/Page";
import { ExportButton } from "../../components/Yaml";
import { counted, duration, moment } from "../../lib/format";
import { LiveTab } from "./LiveTab";
import { useRunStream, useView } from "./queries";
import { ResultTab } from "./ResultTab";
import { SamplesTab } from "./SamplesTab";
import { SetupTab } from "./SetupTab";
import { Ending, RunProgress } from "./Status";
import { StepsTab } from "./StepsTab";
import { TrialDrawer } from "./TrialDrawer";

export function RunPage() {
  const { runId } = useParams({ from: "/runs/$runId" });
  return <Loaded query={useQuery(runQuery(Number(runId) || 0))}>{(run) => <Details key={run.id} run={run} />}</Loaded>;
}

function Details({ run }: { run: Run }) {
  const [view, show] = useView();
  const { streamed, broken } = useRunStream(run);
  const active = isActive(run.state);
  const tabs = [
    ...(active ? [{ value: "live", label: "Live", panel: <LiveTab run={run} streamed={streamed} /> }] : []),
    { value: "result", label: "Result", panel: <ResultTab run={run} /> },
    { value: "samples", label: "Samples", panel: <SamplesTab run={run} /> },
    { value: "steps", label: "Steps and log", panel: <StepsTab run={run} /> },
    { value: "setup", label: "Set-up", panel: <SetupTab run={run} /> },
  ];
  const first = active ? "live" : run.progress.trials_done > 0 ? "result" : "steps";
  const cancel = () =>
    unwrap(api.POST("/api/runs/{run_id}/cancel", { params: { path: { run_id: run.id } } })).then(() =>
      queryClient.invalidateQueries(runQuery(run.id)),
    );
  const took =
    run.started_at && run.ended_at && duration((Date.parse(run.ended_at) - Date.parse(run.started_at)) / 1000);
  const facts = [
    `Run ${run.id} on ${run.hosts.map((host) => host.name).join(" and ")}`,
    `launched by ${run.author}, ${moment(run.created_at)}`,
    run.variants.length > 1 && counted(run.variants.length, "variant"),
    counted(run.steps.findLast((step) => !step.confirming)?.round ?? 0, "round"),
    run.definition.through !== "raw" && `through a scratch ${run.definition.through}`,
    took && `took ${took}`,
  ];
  return (
    <Page
      title={run.name}
      badges={
        <>
          <StateBadge state={run.state} />
          {run.emulated && <EmulatedBadge />}
        </>
      }
      lead={facts.filter(Boolean).join(" · ")}
      actions={
        <>
          <ExportButton name={run.name} body={{ run: run.definition }} />
          {active ? (
            <ConfirmButton
              label="Cancel the run"
              disabled={run.state === "cancelling"}
              question="Cancel this run?"
              consequence="fio stops and the stack comes down. Finished trials are kept."
              action={cancel}
            />
          ) : (
            <ButtonLink to="/launch" search={{ run: run.id }} variant="default">
              Run again
            </ButtonLink>
          )}
        </>
      }
    >
      {active ? <RunProgress run={run} broken={broken} /> : <Ending run={run} />}
      <Tabs
        keepMounted={false}
        value={tabs.find((tab) => tab.value === view.tab)?.value ?? first}
        onChange={(tab) => show({ tab: tab === first ? undefined : (tab ?? undefined) })}
      >
        <Tabs.List mb="md">
          {tabs.map(({ value, label }) => (
            <Tabs.Tab key={value} value={value}>
              {label}
            </Tabs.Tab>
          ))}
        </Tabs.List>
        {tabs.map(({ value, panel }) => (
          <Tabs.Panel key={value} value={value}>
            {panel}
          </Tabs.Panel>
        ))}
      </Tabs>
      <TrialDrawer run={run} />
    </Page>
  );
}
