import { Alert, Button } from "@mantine/core";
import { queryOptions, useMutation, useQueries } from "@tanstack/react-query";
import { useNavigate } from "@tanstack/react-router";
import { useState } from "react";
import { ApiError, api, queryClient, unwrap } from "../../api/client";
import type { Contents } from "../../api/types";
import { TextLink } from "../../components/Links";
import { Loaded, Page } from "../../components/Page";
import { useDraft } from "../../lib/useDraft";
import { Arrange } from "./Arrange";
import { type ImportDraft, withAmended, withFile, withoutFile } from "./draft";
import { FileCard } from "./FileCard";
import { Intake } from "./Intake";

const MOST_TEXT_BYTES = 50_000_000;
const MOST_BUNDLE_BYTES = 500_000_000;
const EMPTY: ImportDraft = { name: "", files: [], arrangement: null };

const contentsQuery = (digest: string) =>
  queryOptions({
    queryKey: ["upload", digest, "contents"],
    queryFn: () =>
      unwrap(api.GET("/api/uploads/{digest}/contents", { params: { path: { digest } } })) as Promise<Contents>,
    staleTime: Number.POSITIVE_INFINITY,
  });

const raw = (file: File) => ({
  body: "",
  bodySerializer: () => file,
  headers: { "Content-Type": "application/octet-stream" },
});

type Outcome = { name: string; refusal?: string; bundle?: { id: number; duplicate: boolean } };

export function ImportPage() {
  const navigate = useNavigate();
  const draft = useDraft("import", EMPTY);
  const { files } = draft.value;
  const [outcomes, setOutcomes] = useState<Outcome[]>([]);
  const readFile = async (file: File): Promise<Outcome> => {
    const isBundle = /\.zip$/i.test(file.name);
    const most = isBundle ? MOST_BUNDLE_BYTES : MOST_TEXT_BYTES;
    if (file.size > most) throw new Error(`This is larger than ${most / 1e6} MB, the limit for one file.`);
    if (isBundle) return { name: file.name, bundle: await unwrap(api.POST("/api/bundles", raw(file))) };
    const { digest, contents } = await unwrap(
      api.POST("/api/uploads", { ...raw(file), params: { query: { name: file.name } } }),
    );
    const twin = draft.latest().files.find((each) => each.digest === digest);
    if (twin) throw new Error(`This text is here already, as ${twin.name}.`);
    queryClient.setQueryData(contentsQuery(digest).queryKey, contents as Contents);
    draft.set(withFile(draft.latest(), file.name, digest, (contents as Contents).items));
    return { name: file.name };
  };
  const reading = useMutation({
    scope: { id: "import" }, // one after the other, so that files keep the order in which they were given
    mutationFn: async (given: File[]) => {
      const own: Outcome[] = [];
      for (const file of given.toSorted((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }))) {
        own.push(await readFile(file).catch((error: Error) => ({ name: file.name, refusal: error.message })));
      }
      setOutcomes((earlier) => [...earlier, ...own]);
      if (given.length === 1 && own[0]?.bundle?.duplicate === false) {
        await navigate({ to: "/runs/$runId", params: { runId: String(own[0].bundle.id) } });
      }
      return own.every(({ refusal }) => !refusal);
    },
  });
  const read = (given: File[]) => {
    if (!reading.isPending) setOutcomes([]);
    return reading.mutateAsync(given);
  };
  const contents = useQueries({ queries: files.map(({ digest }) => contentsQuery(digest)) });
  const items = contents.flatMap(
    ({ data }, index) => data?.items.map((item) => ({ ...item, file: files[index]?.name ?? "" })) ?? [],
  );
  return (
    <Page
      title="Import"
      lead={
        <>
          Results that you already have get the same charts and checks.{" "}
          <TextLink to="/manual/$page" params={{ page: "import" }}>
            What is read
          </TextLink>
        </>
      }
      actions={
        files.length > 0 && (
          <Button variant="default" onClick={() => draft.set(EMPTY)}>
            Start again
          </Button>
        )
      }
    >
      <Intake first={files.length === 0} busy={reading.isPending} read={read} />
      {outcomes.map((outcome, index) => (
        // biome-ignore lint/suspicious/noArrayIndexKey: pastes share a name, and the list only grows
        <OutcomeAlert key={index} {...outcome} />
      ))}
      {contents.map((query, index) => {
        const file = files[index];
        if (file && query.error instanceof ApiError && query.error.status === 404) {
          return (
            <Alert key={file.digest} color="yellow" className="wraps">
              {file.name} is no longer here, since a text is kept for only a day. Remove it, and give it again.{" "}
              <Button size="xs" variant="default" onClick={() => draft.set(withoutFile(draft.value, index))}>
                Remove it
              </Button>
            </Alert>
          );
        }
        return (
          file && (
            <Loaded key={file.name} query={query}>
              {(data) => (
                <FileCard
                  file={file}
                  contents={data}
                  onRemove={() => draft.set(withoutFile(draft.value, index))}
                  onAmended={(digest, amended) => {
                    queryClient.setQueryData(contentsQuery(digest).queryKey, amended);
                    draft.set(withAmended(draft.latest(), index, digest, amended.items));
                  }}
                />
              )}
            </Loaded>
          )
        );
      })}
      {items.length > 0 && contents.every((query) => query.data) && (
        <Arrange key={files.map((file) => file.digest).join()} draft={draft} items={items} />
      )}
    </Page>
  );
}

function OutcomeAlert({ name, refusal, bundle }: Outcome) {
  if (refusal) return <Alert color="red" className="wraps">{`${name}: ${refusal}`}</Alert>;
  if (!bundle) return null;
  return (
    <Alert color={bundle.duplicate ? "yellow" : "teal"} className="wraps">
      {name} is {bundle.duplicate ? "here already, as" : "now"}{" "}
      <TextLink to="/runs/$runId" params={{ runId: String(bundle.id) }} c="inherit">
        run {bundle.id}
      </TextLink>
      .
    </Alert>
  );
}
