import type { Schemas } from "../../api/types";
import { duration } from "../../lib/format";

export type Incident = Schemas["IncidentView"];

export const hasStalled = ({ causes }: Incident): boolean => causes.some(({ code }) => code === "stalled");

export const kindOf = (incident: Incident): string => (hasStalled(incident) ? "Stall" : "Slow spell");

export function lengthOf({ began, last_seen, state }: Incident): string {
  const length = duration((Date.parse(last_seen) - Date.parse(began)) / 1000);
  return { ended: length, lasting: `${length} so far`, "cut short": `at least ${length}` }[state];
}

export const causeOf = ({ causes }: Incident): string => causes[0]?.text ?? "Its cause cannot be told.";
