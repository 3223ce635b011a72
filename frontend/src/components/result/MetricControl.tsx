import { SegmentedControl } from "@mantine/core";
import type { Metric } from "../../api/types";
import { METRIC_KEYS, METRICS } from "./metrics";
import { useView } from "./view";

/** The metric that the user chose in place of each workload's own, and the control that chooses it. */
export function useMetric(workloads: { primary_metric: Metric }[]) {
  const [view, show] = useView();
  const chosen = METRIC_KEYS.find((key) => key === view.metric);
  const shown = new Set(workloads.map((each) => chosen ?? each.primary_metric));
  const control = (
    <SegmentedControl
      size="xs"
      aria-label="Metric"
      className="on-screen"
      value={shown.size === 1 ? [...shown][0] : ""}
      onChange={(metric) => show({ metric })}
      data={METRIC_KEYS.map((value) => ({ value, label: METRICS[value].title }))}
    />
  );
  return [chosen, control] as const;
}
