import { ApiError, api, unwrap } from "../../api/client";
import { useCheck } from "../../api/queries";
import type { Schedule, Schemas } from "../../api/types";
import { exactSize } from "../../lib/format";
import type { Problem } from "../../lib/problems";
import type { RunDraft } from "./draft";

export type GroupDraft = {
  label: string;
  model: string;
  least_bytes: string;
  most_bytes: string;
  most_at_once: string;
};

export const groupDraftOf = (group?: Schedule["work"]["group"]): GroupDraft => ({
  label: group?.label ?? "",
  model: group?.rule.model ?? "",
  least_bytes: group?.rule.least_bytes ? exactSize(group.rule.least_bytes) : "",
  most_bytes: group?.rule.most_bytes ? exactSize(group.rule.most_bytes) : "",
  most_at_once: String(group?.most_at_once ?? 10),
});

export type OnGroup = {
  group: Schemas["Group-Input"];
  preview?: Schemas["GroupPreview"];
  problems: Problem[];
  current: boolean;
};

async function previewOf(body: Schemas["GroupRequest"]): Promise<Pick<OnGroup, "preview" | "problems">> {
  try {
    return { preview: await unwrap(api.POST("/api/group-runs/preview", { body })), problems: [] };
  } catch (error) {
    if (error instanceof ApiError && error.problems.length > 0) return { problems: error.problems };
    throw error;
  }
}

/** Which devices the rule picks on each host. Undefined while the run is for one host. */
export function useGroupPreview(definition: RunDraft, draft: GroupDraft): OnGroup | undefined {
  const { label, model, least_bytes, most_bytes, most_at_once } = draft;
  const rule = { model, least_bytes: least_bytes || null, most_bytes: most_bytes || null };
  const group = { label, rule, most_at_once: Number(most_at_once) };
  const { data, error, current } = useCheck("group-preview", label ? { definition, group } : {}, async (body) =>
    body.group ? previewOf(body as Schemas["GroupRequest"]) : null,
  );
  const problems = error ? [{ path: ["group"], message: error.message }] : (data?.problems ?? []);
  return label ? { group, preview: data?.preview, problems, current } : undefined;
}
