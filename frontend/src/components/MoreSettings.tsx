import { type ReactNode, useEffect, useRef } from "react";

/** Opens to show a problem, and stays open once that is mended, since the user may still be typing. */
export function MoreSettings({ hasProblem, children }: { hasProblem: boolean; children: ReactNode }) {
  const details = useRef<HTMLDetailsElement>(null);
  useEffect(() => {
    if (hasProblem && details.current) details.current.open = true;
  }, [hasProblem]);
  return (
    <details ref={details}>
      <summary style={{ width: "fit-content" }}>More settings</summary>
      <div style={{ marginTop: 10 }}>{children}</div>
    </details>
  );
}
