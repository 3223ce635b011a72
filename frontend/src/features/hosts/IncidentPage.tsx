import { Alert } from "@mantine/core";
import { useMutation, useQuery } from "@tanstack/react-query";
import { useNavigate, useParams } from "@tanstack/react-router";
import { api, unwrap } from "../../api/client";
import { useDiagnosing } from "../../api/queries";
import { useRole } from "../../api/roles";
import type { Schemas } from "../../api/types";
import { DiagnosisView } from "../../components/diagnosis/DiagnosisView";
import { ButtonLink, TextLink } from "../../components/Links";
import { OnceButton } from "../../components/OnceButton";
import { Failure, Loaded, Page, Section } from "../../components/Page";
import { duration, exactMoment, OWN_TIME_ZONE } from "../../lib/format";
import { IncidentBadge, IncidentTable } from "./IncidentTable";
import { lengthOf } from "./incidents";

const AROUND_MS = 120_000;

export function IncidentPage() {
  const incident_id = Number(useParams({ from: "/incidents/$incidentId" }).incidentId);
  const query = useQuery({
    queryKey: ["incident", incident_id],
    queryFn: () => unwrap(api.GET("/api/incidents/{incident_id}", { params: { path: { incident_id } } })),
    refetchInterval: ({ state }) => state.data?.incident.state === "lasting" && 5000,
  });
  return <Loaded query={query}>{(details) => <Details {...(details as Schemas["IncidentDetails"])} />}</Loaded>;
}

function Details({ incident, diagnosis, occurrences, run_id }: Schemas["IncidentDetails"]) {
  const [navigate, operator, diagnosing] = [useNavigate(), useRole("operator"), useDiagnosing()];
  const keeping = useMutation({
    mutationFn: () =>
      unwrap(api.POST("/api/incidents/{incident_id}/run", { params: { path: { incident_id: incident.id } } })),
    onSuccess: ({ id }) => navigate({ to: "/runs/$runId", params: { runId: String(id) } }),
  });
  const [began, lastSeen] = [Date.parse(incident.began), Date.parse(incident.last_seen)];
  const around = {
    host: incident.host,
    path: incident.path,
    since: new Date(began - AROUND_MS).toISOString(),
    until: new Date(lastSeen + AROUND_MS).toISOString(),
    time_zone: OWN_TIME_ZONE,
  };
  const evidenceS = diagnosis.seconds ?? 0;
  return (
    <Page
      title={`${incident.path} on ${incident.host}`}
      badges={<IncidentBadge incident={incident} />}
      lead={
        <>
          The recorder of{" "}
          <TextLink to="/hosts/$hostId" params={{ hostId: String(incident.host_id) }}>
            {incident.host}
          </TextLink>{" "}
          found this incident. It began {exactMoment(began)}, and {incident.state === "lasting" ? "has " : ""}lasted{" "}
          {lengthOf(incident)}.
          {lastSeen - began > 1000 * evidenceS + AROUND_MS && ` The evidence is of its first ${duration(evidenceS)}.`}
        </>
      }
      actions={
        <>
          {operator && (
            <OnceButton variant="default" loading={diagnosing.isPending} onClick={() => diagnosing.mutate(around)}>
              Diagnose with the time around it
            </OnceButton>
          )}
          {run_id ? (
            <ButtonLink to="/runs/$runId" params={{ runId: String(run_id) }}>
              Open run {run_id}
            </ButtonLink>
          ) : (
            operator && (
              <OnceButton loading={keeping.isPending} onClick={() => keeping.mutate()}>
                Keep as a run, to share or compare
              </OnceButton>
            )
          )}
        </>
      }
    >
      <Failure error={keeping.error ?? diagnosing.error} />
      {incident.state === "cut short" && (
        <Alert color="yellow">
          Its recorder stopped or went silent before the incident had ended. This is what it had reported.
        </Alert>
      )}
      <DiagnosisView diagnosis={diagnosis} />
      {occurrences.length > 0 && (
        <Section title="It recurs" lead="These are one entry in the list of incidents, and send no more notices.">
          <IncidentTable incidents={occurrences} />
        </Section>
      )}
    </Page>
  );
}
