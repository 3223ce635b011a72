import type { ReactNode } from "react";
import { useRole } from "../api/roles";

/** Keeps from viewers what the server would refuse them. */
export function ForOperators({ children }: { children: ReactNode }) {
  return useRole("operator") ? children : null;
}
