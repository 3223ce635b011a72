import type { Run } from "../../api/types";
import { TextLink } from "../../components/Links";

/** It follows the other facts under a run's title. */
export function GroupLink({ run: { group_run } }: { run: Run }) {
  return (
    group_run && (
      <>
        {" · "}
        <TextLink to="/groups/$groupRunId" params={{ groupRunId: String(group_run.id) }}>
          part of the run on {group_run.label}
        </TextLink>
      </>
    )
  );
}
