import { useQuery } from "@tanstack/react-query";
import { useParams } from "@tanstack/react-router";
import { api, unwrap } from "../../api/client";
import { isActive } from "../../api/queries";
import { useRole } from "../../api/roles";
import { EmulatedBadge } from "../../components/Badges";
import { ConfirmButton } from "../../components/Confirm";
import { ExportMenu } from "../../components/ExportMenu";
import { GroupView } from "../../components/GroupView";
import { TextLink } from "../../components/Links";
import { Loaded, Page } from "../../components/Page";
import { ShareButton } from "../../components/ShareButton";
import { counted, moment } from "../../lib/format";

export function GroupPage() {
  const id = Number(useParams({ from: "/groups/$groupRunId" }).groupRunId);
  const params = { path: { group_run_id: id } };
  const query = useQuery({
    queryKey: ["group-run", id],
    queryFn: () => unwrap(api.GET("/api/group-runs/{group_run_id}", { params })),
    refetchInterval: ({ state }) => (state.data?.ended_at ? false : 2000),
  });
  const operator = useRole("operator");
  const subject = { runs: [], group_run: id };
  return (
    <Loaded query={query}>
      {(group) => {
        const unended = group.members.filter(({ state }) => isActive(state)).length;
        const facts = [
          counted(group.members.length, "host"),
          unended > 0 && `${unended} still to end, at most ${group.most_at_once} at once`,
          group.left_out.length > 0 && `${group.left_out.length} left out`,
          `${moment(group.created_at)} by ${group.author}`,
        ];
        return (
          <Page
            title={`${group.name} on ${group.label}`}
            badges={group.emulated && <EmulatedBadge />}
            lead={facts.filter(Boolean).join(" · ")}
            actions={
              <>
                {operator && unended > 0 && (
                  <ConfirmButton
                    label="Cancel on all hosts"
                    question="Cancel the runs that have not ended?"
                    consequence="Each host takes its stack down. The trials that have finished are kept."
                    action={() => unwrap(api.POST("/api/group-runs/{group_run_id}/cancel", { params }))}
                  />
                )}
                {group.ended_at && <ExportMenu name={group.name} subject={subject} view={{}} />}
                {group.ended_at && operator && <ShareButton subject={subject} view={{}} />}
              </>
            }
          >
            <GroupView
              group={group}
              name={({ host, run_id }) => (
                <TextLink to="/runs/$runId" params={{ runId: String(run_id) }} underline="hover">
                  {host}
                </TextLink>
              )}
            />
          </Page>
        );
      }}
    </Loaded>
  );
}
