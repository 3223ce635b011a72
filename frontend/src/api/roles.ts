import { useQuery } from "@tanstack/react-query";
import { sessionQuery } from "./session";

export const ROLES = ["viewer", "operator", "admin"] as const;
export type Role = (typeof ROLES)[number];

/** Only to hide what would be refused. The server decides. */
export function useRole(needed: Role): boolean {
  return ROLES.indexOf(useQuery(sessionQuery).data?.user?.role ?? "viewer") >= ROLES.indexOf(needed);
}
