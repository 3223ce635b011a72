import { useQuery } from "@tanstack/react-query";
import { useNavigate, useParams, useSearch } from "@tanstack/react-router";
import { isActive, runQuery } from "../../api/queries";
import { useRole } from "../../api/roles";
import type { Run } from "../../api/types";
import { RunBadges, Tags } from "../../components/Badges";
import { describeRun } from "../../components/describe";
import { Diagnoses } from "../../components/diagnosis/DiagnosisView";
import { Loaded, Page } from "../../components/Page";
import { IostatTables } from "../../components/result/IostatTables";
import { RunNote } from "../../components/result/RunNote";
import { TrialDrawer } from "../../components/result/TrialDrawer";
import { useView, type View, ViewContext } from "../../components/result/view";
import { firstTabOf, ViewTabs } from "../../components/ViewTabs";
import { counted } from "../../lib/format";
import { ArrangementTab } from "./ArrangementTab";
import { DiagnosisDetails } from "./DiagnosisDetails";
import { GroupLink } from "./GroupLink";
import { ImportedEvidence, importQuery, itemsOf, OriginalTab } from "./ImportTabs";
import { LiveTab } from "./LiveTab";
import { isSweep, resultQuery, useRunStream } from "./queries";
import { ResultTab } from "./ResultTab";
import { RunActions } from "./RunActions";
import { SamplesTab } from "./SamplesTab";
import { SetupTab } from "./SetupTab";
import { Ending, RunProgress } from "./Status";
import { StepsTab } from "./StepsTab";
import { TrialEvidence } from "./TrialEvidence";

export function RunPage() {
  const { runId } = useParams({ from: "/runs/$runId" });
  const navigate = useNavigate({ from: "/runs/$runId" });
  const view = useSearch({ from: "/runs/$runId" });
  const show = (changes: View) => void navigate({ search: { ...view, ...changes }, resetScroll: false });
  return (
    <ViewContext value={[view, show]}>
      <Loaded query={useQuery(runQuery(Number(runId) || 0))}>
        {(run) =>
          run.watch ? <DiagnosisDetails key={run.id} run={run} watch={run.watch} /> : <Details key={run.id} run={run} />
        }
      </Loaded>
    </ViewContext>
  );
}

const roundsOf = ({ steps }: Run) =>
  new Set(steps.filter(({ kind, confirming }) => kind !== "remove" && !confirming).map(({ round }) => round)).size;

function Details({ run }: { run: Run }) {
  const [view] = useView();
  const { streamed, flow, broken } = useRunStream(run);
  const stretches = itemsOf(useQuery(importQuery(run)).data).filter((item) => item.stretch);
  const result = useQuery({ ...resultQuery(run), enabled: view.trial !== undefined || run.imported }).data;
  const diagnoses = result?.diagnoses ?? [];
  const active = isActive(run.state);
  const launched = !run.imported;
  const mayArrange = useRole("operator") && run.imported;
  const tabs = [
    active && { value: "live", label: "Live", panel: <LiveTab run={run} streamed={streamed} flow={flow} /> },
    diagnoses.length > 0 && { value: "diagnosis", label: "Diagnosis", panel: <Diagnoses diagnoses={diagnoses} /> },
    { value: "result", label: "Result", panel: <ResultTab run={run} /> },
    launched && { value: "samples", label: "Samples", panel: <SamplesTab run={run} /> },
    launched && { value: "steps", label: "Steps and log", panel: <StepsTab run={run} /> },
    launched && { value: "setup", label: "Set-up", panel: <SetupTab run={run} /> },
    stretches.length > 0 && { value: "iostat", label: "Device tables", panel: <IostatTables items={stretches} /> },
    mayArrange && { value: "arrangement", label: "Arrangement", panel: <ArrangementTab run={run} /> },
    run.imported && { value: "text", label: "Original text", panel: <OriginalTab run={run} /> },
  ].filter((tab) => tab !== false);
  const method = [
    isSweep(run) && counted(run.variants.length, "variant"),
    launched && !run.definition?.tuning && counted(roundsOf(run), "round"),
    run.definition && run.definition.through !== "raw" && `through a scratch ${run.definition.through}`,
  ];
  const Evidence = run.imported ? ImportedEvidence : TrialEvidence;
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
          {[describeRun(run), ...method].filter(Boolean).join(" · ")}
          <GroupLink run={run} />
        </>
      }
      actions={<RunActions run={run} />}
    >
      <RunNote note={run.note} />
      {active ? <RunProgress run={run} broken={broken} /> : <Ending run={run} />}
      <ViewTabs
        tabs={tabs}
        first={
          active && !run.definition?.tuning
            ? "live"
            : active
              ? "result"
              : run.imported || run.progress.trials_done > 0
                ? firstTabOf(result)
                : "steps"
        }
      />
      <TrialDrawer result={result} evidence={(trial) => <Evidence run={run} trial={trial} />} />
    </Page>
  );
}
