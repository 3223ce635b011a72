import { queryOptions } from "@tanstack/react-query";
import { claimDrafts } from "../lib/keptDrafts";
import { api, queryClient, unwrap } from "./client";
import type { Schemas } from "./types";

type Session = Schemas["SessionView"];

/** Before a session is shown, drops what this tab holds for anyone else. */
export function entering(session: Session): Session {
  const last = queryClient.getQueryData<Session>(["session"])?.user;
  if (last && (last.name !== session.user?.name || last.role !== session.user.role)) {
    queryClient.removeQueries({ predicate: ({ queryKey }) => queryKey[0] !== "session" });
    queryClient.getMutationCache().clear();
  }
  if (session.user) claimDrafts(session.user.name);
  return session;
}

export const sessionQuery = queryOptions({
  queryKey: ["session"],
  queryFn: () => unwrap(api.GET("/api/session")).then(entering),
  staleTime: 5000,
});
