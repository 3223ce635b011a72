import { Table, Text } from "@mantine/core";
import type { Schemas } from "../../api/types";
import { duration, interval, inUnit, MISSING, signedPercent, size } from "../../lib/format";
import { Section } from "../Page";
import { commonUnit } from "./metrics";
import { VERDICT_COLOURS } from "./Objectives";

type Layout = Schemas["Ranked"];
type Figure = Schemas["LayoutFigure"];

const STATES = ["healthy", "degraded", "rebuilding"] as const;
const HEADINGS = ["Usable", "Survives", "Workload", "Healthy", "Degraded", "Rebuilding", "A rebuild takes"];

export function Ranking({ ranking }: { ranking: Layout[] }) {
  return (
    <Section title="Layouts, best first">
      <Table.ScrollContainer minWidth={0} type="native">
        <Table verticalSpacing={3} withRowBorders={false} aria-label="Ranking">
          <Table.Thead>
            <Table.Tr>
              <Table.Th>Layout</Table.Th>
              {HEADINGS.map((heading) => (
                <Table.Th key={heading} className={heading === "Workload" ? undefined : "figure"}>
                  {heading}
                </Table.Th>
              ))}
            </Table.Tr>
          </Table.Thead>
          {ranking.map((layout) => (
            <LayoutRows key={layout.variant} layout={layout} />
          ))}
        </Table>
      </Table.ScrollContainer>
      <Text size="xs" c="dimmed" mt="xs">
        Capacity is on the whole disks, and a layout survives that many disk failures whichever they are. Percentages
        are against the same layout when healthy, and ? marks one that the trials cannot tell from none. A rebuild is
        projected to one whole disk, beside that workload.
      </Text>
    </Section>
  );
}

function LayoutRows({ layout }: { layout: Layout }) {
  const workloads = [...new Set(layout.figures.map(({ workload }) => workload))];
  const whole = { rowSpan: workloads.length, style: { verticalAlign: "top" } };
  return (
    <Table.Tbody style={{ borderTop: "1px solid var(--line)" }}>
      {workloads.map((workload, index) => {
        const figures = STATES.map((state) =>
          layout.figures.find((figure) => figure.workload === workload && figure.state === state),
        );
        const seconds = figures.at(-1)?.rebuild_seconds;
        return (
          <Table.Tr key={workload}>
            {index === 0 && (
              <>
                <Table.Th scope="rowgroup" c={layout.ruled_out ? "dimmed" : "bright"} {...whole}>
                  {!layout.ruled_out && `${layout.rank}. `}
                  {layout.title}
                  {layout.ruled_out && <Text size="xs">Ruled out: it {layout.ruled_out}.</Text>}
                </Table.Th>
                <Table.Td className="figure" {...whole}>
                  {size(layout.usable_bytes)}
                </Table.Td>
                <Table.Td className="figure" {...whole}>
                  {layout.failures_survived}
                </Table.Td>
              </>
            )}
            <Table.Td miw={140}>{workload}</Table.Td>
            {STATES.map((state, place) => (
              <FigureCell key={state} figure={figures[place]} />
            ))}
            <Table.Td className="figure">{seconds ? duration(seconds) : MISSING}</Table.Td>
          </Table.Tr>
        );
      })}
    </Table.Tbody>
  );
}

function FigureCell({ figure }: { figure?: Figure }) {
  if (!figure || figure.value === null) {
    return <Table.Td className="figure">{figure ? "no valid trial" : MISSING}</Table.Td>;
  }
  const { metric, value, change_percent, interval_percent, verdict, objectives } = figure;
  const isSure = verdict === "better" || verdict === "worse";
  return (
    <Table.Td className="figure" title={interval_percent ? `95% interval: ${interval(interval_percent)}` : undefined}>
      {inUnit(value, commonUnit(metric, [value]))}
      {change_percent !== null && (
        <Text span inherit ml={6} c={isSure ? `var(--${verdict})` : "dimmed"}>
          {signedPercent(change_percent)}
          {!isSure && "?"}
        </Text>
      )}
      {objectives && (
        <Text size="xs" c={VERDICT_COLOURS[objectives]}>
          objective {objectives}
        </Text>
      )}
    </Table.Td>
  );
}
