import { Button, CloseButton, Menu } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { useNavigate, useSearch } from "@tanstack/react-router";
import { api, unwrap } from "../../api/client";
import { useRole } from "../../api/roles";
import { ComparisonView } from "../../components/comparison/ComparisonView";
import { RunCards } from "../../components/comparison/RunCards";
import { lineInView } from "../../components/comparison/runs";
import { ExportMenu } from "../../components/ExportMenu";
import { ButtonLink, TextLink } from "../../components/Links";
import { Empty, Loaded, Page } from "../../components/Page";
import { ViewContext } from "../../components/result/view";
import { ShareButton } from "../../components/ShareButton";
import { MOST_COMPARED, partsText } from "../../lib/runLists";
import { PairingButton } from "./Pairing";
import { type Answer, comparisonQuery, requestOf } from "./queries";

function useAddress() {
  const search = useSearch({ from: "/compare" });
  const navigate = useNavigate({ from: "/compare" });
  const show = (changes: typeof search) => void navigate({ search: { ...search, ...changes }, resetScroll: false });
  return { search, show, body: requestOf(search) };
}

export function ComparePage() {
  const { search, body } = useAddress();
  const comparison = useQuery(comparisonQuery(body));
  if (body.runs.length < 2) {
    return (
      <Empty
        title="Choose runs to compare"
        actions={
          <ButtonLink to="/" search={{ picked: search.runs }}>
            Go to the runs
          </ButtonLink>
        }
      >
        A comparison takes 2 to {MOST_COMPARED} runs, launched or imported.
      </Empty>
    );
  }
  return (
    <Loaded query={comparison}>
      {(data) => <Compared comparison={data} settled={!comparison.isPlaceholderData} />}
    </Loaded>
  );
}

function Compared({ comparison, settled }: { comparison: Answer; settled: boolean }) {
  const { search, show, body } = useAddress();
  const navigate = useNavigate();
  const view = { metric: search.metric, line: lineInView(comparison, search.line) };
  const subject = { ...body, base: comparison.base };
  const opening = view.line === comparison.opening_line;
  const overlay = useQuery({
    queryKey: ["comparison", body, view.line],
    queryFn: () => unwrap(api.POST("/api/comparisons/samples", { body, params: { query: { line: view.line } } })),
    enabled: settled && !opening && comparison.workloads.length > 0,
  });
  const remove = (id: number) =>
    show({
      runs: body.runs.filter((each) => each !== id).join("-"),
      line: undefined,
      ...(id === comparison.base && { base: undefined, pairs: undefined }),
    });
  return (
    <ViewContext value={[view, show]}>
      <Page
        title="Comparison"
        actions={
          <>
            {body.runs.length < MOST_COMPARED && (
              <ButtonLink to="/" search={{ picked: search.runs }} variant="default">
                Add runs
              </ButtonLink>
            )}
            {!comparison.runs[0]?.diagnosis && (
              <PairingButton
                comparison={comparison}
                pairs={body.pairs}
                onChange={(pairs) => show({ pairs: pairs.length ? pairs : undefined, line: undefined })}
              />
            )}
            <ExportMenu name={`runs ${body.runs.join(" ")}`} subject={subject} view={view}>
              <Menu.Item onClick={() => navigate({ to: "/write-up", search: { parts: partsText([body.runs]) } })}>
                Write up, with other runs and a conclusion
              </Menu.Item>
            </ExportMenu>
            {useRole("operator") && <ShareButton subject={subject} view={view} />}
          </>
        }
      >
        <RunCards
          comparison={comparison}
          name={(run) => (
            <TextLink to="/runs/$runId" params={{ runId: String(run.id) }}>
              {run.name}
            </TextLink>
          )}
          controls={({ id }) => (
            <>
              {id !== comparison.base && (
                <Button
                  size="compact-xs"
                  variant="subtle"
                  onClick={() => show({ base: id, pairs: undefined, line: undefined })}
                >
                  Make it the base
                </Button>
              )}
              {body.runs.length > 2 && (
                <CloseButton size="sm" aria-label={`Remove run ${id}`} onClick={() => remove(id)} />
              )}
            </>
          )}
        />
        <ComparisonView comparison={comparison} overlay={opening ? (comparison.overlay ?? undefined) : overlay.data} />
      </Page>
    </ViewContext>
  );
}
