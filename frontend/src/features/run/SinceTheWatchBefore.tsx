import { Alert } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { api, unwrap } from "../../api/client";
import { TextLink } from "../../components/Links";

/** A watch after a change leads with whatever is slowest now, which does not say whether the change worked. */
export function SinceTheWatchBefore({ earlier, runId }: { earlier: number; runId: number }) {
  const comparison = useQuery({
    queryKey: ["run", runId, "since", earlier],
    queryFn: () => unwrap(api.POST("/api/comparisons", { body: { runs: [earlier, runId], base: earlier } })),
  });
  const [first] = comparison.data?.findings ?? [];
  if (first?.tone !== "better") return null;
  return (
    <Alert color="teal" title="Since the watch before" className="wraps">
      {first.text}{" "}
      <TextLink to="/compare" search={{ runs: `${earlier}-${runId}`, base: earlier }} c="inherit">
        Compare the two
      </TextLink>
    </Alert>
  );
}
