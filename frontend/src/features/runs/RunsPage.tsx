import { Button, Group, Pagination, Text } from "@mantine/core";
import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { useNavigate, useSearch } from "@tanstack/react-router";
import { api, unwrap } from "../../api/client";
import { isActive } from "../../api/queries";
import { ButtonLink, TextLink } from "../../components/Links";
import { Empty, Loaded, Page } from "../../components/Page";
import { TemplateCards } from "../../components/TemplateCards";
import { counted } from "../../lib/format";
import { MOST_COMPARED, partsText, runIds } from "../../lib/runLists";
import { Filters, isFiltered, SORTS, STATES } from "./Filters";
import { RunsTable } from "./RunsTable";

const PAGE_RUNS = 50;

/** Days are the reader's own. */
function midnight(day: string | undefined, daysLater: number): string | undefined {
  const date = new Date(`${day}T00:00`);
  date.setDate(date.getDate() + daysLater);
  return date.getFullYear() > 1000 && date.getFullYear() < 9999 ? date.toISOString() : undefined;
}

export function RunsPage() {
  const search = useSearch({ from: "/" });
  const navigate = useNavigate({ from: "/" });
  const { picked: pickedText, page = 1, ...filter } = search;
  const query = {
    ...filter,
    state: STATES.find((each) => each === filter.state),
    sort: (Object.keys(SORTS) as (keyof typeof SORTS)[]).find((each) => each === filter.sort),
    since: midnight(filter.since, 0),
    until: midnight(filter.until, 1),
    page: Math.max(1, page),
    limit: PAGE_RUNS,
  };
  const list = useQuery({
    queryKey: ["runs", query],
    queryFn: () => unwrap(api.GET("/api/runs", { params: { query } })),
    placeholderData: keepPreviousData,
    refetchInterval: ({ state }) => (state.data?.runs.some((run) => isActive(run.state)) ? 2000 : 10_000),
  });
  const picked = runIds(pickedText);
  const pick = (ids: number[]) =>
    navigate({ search: { ...search, picked: ids.join("-") || undefined }, replace: true, resetScroll: false });

  if (list.data?.total === 0 && !list.isPlaceholderData && !isFiltered(filter)) {
    return (
      <Page
        title="What does each layer of your storage stack cost?"
        lead={
          <>
            iostrata watches a stack that is in use, or builds one on spare disks and runs fio at every layer. Start
            with one of these, or <TextLink to="/import">import fio or iostat output</TextLink> that you already have.
            Archived runs are{" "}
            <TextLink to="/" search={{ state: "archived" }}>
              in the archive
            </TextLink>
            .
          </>
        }
      >
        <TemplateCards />
      </Page>
    );
  }
  return (
    <Page
      title="Runs"
      actions={
        <>
          <Text size="sm" c="dimmed" role="status">
            {picked.length
              ? `Selected: ${picked.join(", ")}`
              : `Select up to ${MOST_COMPARED} runs to compare or write up`}
          </Text>
          {picked.length > 0 && (
            <Button variant="subtle" onClick={() => pick([])}>
              Deselect
            </Button>
          )}
          {picked.length > 0 && (
            <ButtonLink to="/write-up" search={{ parts: partsText(picked.map((id) => [id])) }} variant="default">
              Write up
            </ButtonLink>
          )}
          <Button
            variant={picked.length > 1 ? "filled" : "default"}
            disabled={picked.length < 2}
            onClick={() => navigate({ to: "/compare", search: { runs: picked.toSorted((a, b) => a - b).join("-") } })}
          >
            Compare
          </Button>
        </>
      }
    >
      <Filters
        filter={filter}
        onChange={(changes) =>
          navigate({ search: { ...search, ...changes, page: undefined }, replace: "text" in changes })
        }
      />
      <Loaded query={list}>
        {({ runs, total, total_is_exact }) => (
          <>
            {runs.length > 0 ? (
              <RunsTable
                runs={runs}
                picked={picked}
                full={picked.length >= MOST_COMPARED}
                onPick={(id) => pick(picked.includes(id) ? picked.filter((each) => each !== id) : [...picked, id])}
              />
            ) : (
              <Empty title={total ? "There is no such page" : "No run matches"}>
                {total
                  ? "Choose an earlier one."
                  : "Try fewer words or filters. Archived runs show only under the state “archived”."}
              </Empty>
            )}
            <Group justify="space-between">
              <Text size="sm" c="dimmed">
                {total > 0 && `${total_is_exact ? "" : "At least "}${counted(total, "run")}`}
              </Text>
              <Pagination
                hideWithOnePage={page === 1}
                withControls={false}
                total={Math.ceil(total / PAGE_RUNS)}
                value={page}
                onChange={(next) => navigate({ search: { ...search, page: next > 1 ? next : undefined } })}
              />
            </Group>
          </>
        )}
      </Loaded>
    </Page>
  );
}
