import { useQueries, useQuery } from "@tanstack/react-query";
import { api, queryClient, unwrap } from "../../api/client";
import { hostQuery } from "../../api/queries";
import type { Host, HostChoice } from "../../api/types";
import type { RunDraft } from "./draft";

const FRESH_MS = 10_000;
const LONGEST_WAIT_MS = 10_000;
const ASK_EVERY_MS = 400;

/** Those that the draft names, or the first page of its group, with their inventories. */
export function useHostsInUse(choices: HostChoice[], draft: RunDraft, label: string): Host[] {
  const names = label ? [] : [draft.host, ...Object.values(draft.bindings)];
  const named = useQueries({
    queries: choices.filter(({ name }) => names.includes(name)).map(({ id }) => hostQuery(id)),
  });
  const group = useQuery({
    queryKey: ["hosts", "labelled", label],
    queryFn: () => unwrap(api.GET("/api/fleet", { params: { query: { label } } })),
    enabled: label !== "",
    refetchInterval: 15_000,
  });
  return group.data?.hosts ?? named.flatMap(({ data }) => data ?? []);
}

/** The host once it has looked at its devices again, or as it was if it cannot or takes too long. */
export async function lookedAgain({ id }: HostChoice, mayAsk: boolean): Promise<Host> {
  const fetchHost = () => queryClient.fetchQuery(hostQuery(id));
  const before = await fetchHost();
  // Both times are the dashboard's, so this browser's clock does not matter.
  const age = Date.parse(before.seen_at ?? "") - Date.parse(before.inventory_at ?? "");
  if (!mayAsk || before.state !== "online" || age < FRESH_MS) return before;
  await unwrap(api.POST("/api/hosts/{host_id}/refresh", { params: { path: { host_id: id } } }));
  const deadline = Date.now() + LONGEST_WAIT_MS;
  let host = before;
  while (host.inventory_at === before.inventory_at && Date.now() < deadline) {
    await new Promise((resolve) => setTimeout(resolve, ASK_EVERY_MS));
    host = await fetchHost();
  }
  return host;
}
