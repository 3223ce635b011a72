import { Alert, Button } from "@mantine/core";
import { queryOptions, useMutation, useQueries } from "@tanstack/react-query";
import { useNavigate } from "@tanstack/react-router";
import { api, queryClient, unwrap } from "../../api/client";
import type { Contents } from "../../api/types";
import { TextLink } from "../../components/Links";
import { Loaded, Page } from "../../components/Page";
import { useDraft } from "../../lib/useDraft";
import { Arrange } from "./Arrange";
import { freeName, type ImportDraft, withFile, withoutFile } from "./draft";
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

export function ImportPage() {
  const navigate = useNavigate();
  const draft = useDraft("import", EMPTY);
  const { files } = draft.value;
  const reading = useMutation({
    mutationFn: async (given: File[]) => {
      const refusals: string[] = [];
      const bundled: { id: number; duplicate: boolean; name: string }[] = [];
      let next = draft.value;
      for (const file of given.toSorted((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }))) {
        const isBundle = /\.zip$/i.test(file.name);
        const most = isBundle ? MOST_BUNDLE_BYTES : MOST_TEXT_BYTES;
        try {
          if (file.size > most) throw new Error(`This is larger than ${most / 1e6} MB, the limit for one file.`);
          if (isBundle) {
            bundled.push({ ...(await unwrap(api.POST("/api/bundles", raw(file)))), name: file.name });
            continue;
          }
          const { digest, contents } = await unwrap(api.POST("/api/uploads", raw(file)));
          const twin = next.files.find((each) => each.digest === digest);
          if (twin) throw new Error(`This text is here already, as ${twin.name}.`);
          queryClient.setQueryData(contentsQuery(digest).queryKey, contents as Contents);
          next = withFile(next, file.name.slice(-120), digest, (contents as Contents).items);
        } catch (error) {
          refusals.push(`${file.name}: ${(error as Error).message}`);
        }
      }
      draft.set(next);
      if (given.length === 1 && bundled[0]?.duplicate === false) {
        await navigate({ to: "/runs/$runId", params: { runId: String(bundled[0].id) } });
      }
      return { refusals, bundled };
    },
  });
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
      <Intake
        first={files.length === 0}
        busy={reading.isPending}
        pasteName={freeName(
          "Pasted text",
          files.map((file) => file.name),
        )}
        read={async (given) => (await reading.mutateAsync(given)).refusals.length === 0}
      />
      {reading.data?.refusals.map((refusal) => (
        <Alert key={refusal} color="red" className="wraps">
          {refusal}
        </Alert>
      ))}
      {reading.data?.bundled.map(({ id, name, duplicate }) => (
        <Alert key={name} color={duplicate ? "yellow" : "teal"} className="wraps">
          {name} is {duplicate ? "here already, as" : "now"}{" "}
          <TextLink to="/runs/$runId" params={{ runId: String(id) }} c="inherit">
            run {id}
          </TextLink>
          .
        </Alert>
      ))}
      {contents.map((query, index) => {
        const file = files[index];
        return (
          file && (
            <Loaded key={file.digest} query={query}>
              {(data) => (
                <FileCard file={file} contents={data} onRemove={() => draft.set(withoutFile(draft.value, index))} />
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
