import { Group, NativeSelect, SegmentedControl } from "@mantine/core";
import type { Metric, Row } from "../../api/types";
import { METRICS, metricsIn, withoutDirection } from "./metrics";
import { useView } from "./view";

const MOST_SEGMENTS = 4;

/** The metric to show for a workload's rows, and the control that chooses one in place of each workload's own. */
export function useMetric(workloads: { primary_metric: Metric; rows: Row[] }[]) {
  const [view, show] = useView();
  const offered = metricsIn(workloads.flatMap((each) => each.rows));
  const chosen = offered.find((key) => key === view.metric);
  const metricFor = ({ primary_metric, rows }: (typeof workloads)[number]): Metric => {
    const own = metricsIn(rows);
    return (chosen && [chosen, withoutDirection(chosen)].find((metric) => own.includes(metric))) ?? primary_metric;
  };
  const primaries = new Set(workloads.map((each) => each.primary_metric));
  const value = chosen ?? (primaries.size === 1 ? [...primaries][0] : "");
  const choices = offered.map((metric) => ({ value: metric, label: METRICS[metric].title }));
  const further = choices.slice(MOST_SEGMENTS);
  const isFurther = further.some((each) => each.value === value);
  const control = (
    <Group gap="xs" className="on-screen">
      <SegmentedControl
        key={String(isFurther)} // its marker stays on the last segment when the value is none of them
        size="xs"
        aria-label="Metric"
        value={value}
        onChange={(metric) => show({ metric })}
        data={choices.slice(0, MOST_SEGMENTS)}
      />
      {further.length > 0 && (
        <NativeSelect
          size="xs"
          aria-label="Other metrics"
          value={isFurther ? value : ""}
          onChange={({ target }) => show({ metric: target.value || undefined })}
          data={[{ value: "", label: "Other metrics" }, ...further]}
        />
      )}
    </Group>
  );
  return [metricFor, control] as const;
}
