import { ActionIcon, Anchor, Badge, Group, Table, Text } from "@mantine/core";
import { useDisclosure } from "@mantine/hooks";
import { IconChevronDown, IconChevronRight } from "@tabler/icons-react";
import type { Metric, Result, Row, TrialResult } from "../../api/types";
import { interval, inUnit, latency, MISSING, number, sign, signedPercent, type Unit } from "../../lib/format";
import { addedCpuNote, Cpu, cpuOf, isWholeHost } from "./CpuCells";
import { DivisionTable } from "./DivisionTable";
import {
  changeOf,
  commonUnit,
  directionFigures,
  exactly,
  inSentence,
  METRICS,
  metricsIn,
  scaled,
  verdictColour,
  withoutDirection,
} from "./metrics";
import { useView } from "./view";

type Props = { result: Result; rows: Row[]; metric: Metric; primary: Metric };
type Column = { key: Metric; unit: Unit };

const hasCpu = (rows: Row[]) => rows.some((row) => cpuOf(row) !== null);
const hasSyncs = (rows: Row[]) => rows.some((row) => "sync_mean_us" in row.figures);

/** Whether any row has something for each of these columns. */
function filledColumns(result: Result, rows: Row[], metric: Metric) {
  const changes = rows.flatMap((row) => changeOf(result, row, metric) ?? []);
  return {
    added: rows.some((row) => (hasSyncs(rows) ? row.added_sync_us : row.added_latency_us) !== null),
    change: changes.length > 0,
    interval: changes.some((change) => change.interval_percent),
  };
}

type Layout = { columns: Column[]; filled: ReturnType<typeof filledColumns> };

/** Reads and writes apart are lines of their own, and not columns. */
const columnsFor = (rows: Row[], primary: Metric): Column[] =>
  metricsIn(rows)
    .filter((key) => key === withoutDirection(key) && (key === primary || rows.some((row) => key in row.figures)))
    .map((key) => ({
      key,
      unit: commonUnit(
        key,
        rows.map((row) => row.figures[key]),
      ),
    }));

export function ResultTable({ result, rows, metric, primary, first }: Props & { first: string }) {
  const [columns, filled] = [columnsFor(rows, primary), filledColumns(result, rows, metric)];
  const heading = (title: string, unit: string, align: "right" | "left" = "right", minor = false) => (
    <Table.Th
      key={title}
      className={minor ? "not-on-phones" : undefined}
      ta={align}
      style={{ verticalAlign: "top", whiteSpace: hasSyncs(rows) ? undefined : "nowrap" }}
    >
      {title}
      <Text size="xs" c="dimmed">
        {unit}
      </Text>
    </Table.Th>
  );
  return (
    <>
      <Table.ScrollContainer minWidth={0} type="native">
        <Table className="results" horizontalSpacing={7}>
          <Table.Thead>
            <Table.Tr>
              {heading(first, "", "left")}
              {columns.map(({ key, unit }) =>
                heading(METRICS[key].title, key === "iops" ? "" : unit.name, "right", key !== withoutDirection(metric)),
              )}
              {filled.added && heading("Adds", hasSyncs(rows) ? "to each sync" : "to mean latency", "right", true)}
              {hasCpu(rows) && heading(rows.some(isWholeHost) ? "Host CPU" : "CPU", "µs per I/O", "right", true)}
              {filled.change && heading("Change", `in ${inSentence(metric)}`)}
              {filled.interval && heading("95% interval", "", "right", true)}
              {heading("Trials", "valid", "right", true)}
              {filled.change && heading("Verdict", "", "left")}
            </Table.Tr>
          </Table.Thead>
          <Table.Tbody>
            {rows.map((row) => (
              <LayerRows key={row.layer} {...{ result, rows, row, metric, primary, columns, filled }} />
            ))}
          </Table.Tbody>
        </Table>
      </Table.ScrollContainer>
      {rows.map((row) => row.variant === null && <DivisionTable key={row.layer} row={row} />)}
    </>
  );
}

const MINOR = "figure not-on-phones";

type FigureProps = { figures: Row["figures"]; columns: Column[]; metric: Metric; struck?: boolean };

function FigureCells({ figures, columns, metric, struck }: FigureProps) {
  return columns.map(({ key, unit }) => (
    <Table.Td
      key={key}
      className={key === withoutDirection(metric) ? "figure" : MINOR}
      title={exactly(figures[key], key)}
      td={struck ? "line-through" : undefined}
    >
      {scaled(figures[key], unit)}
    </Table.Td>
  ));
}

function notesOn(row: Row, rows: Row[], unit: Unit, better: boolean): string[] {
  const against = rows.find((each) => each.layer === row.against);
  const { ideal } = row;
  return [
    row.variant === null && against && rows[rows.indexOf(row) - 1] !== against && `against ${against.title}`,
    row.won_back_percent !== null &&
      row.won_back_percent >= 0.5 &&
      better &&
      `wins back ${row.won_back_percent.toFixed(0)}% of the loss`,
    ideal &&
      ideal.members > 1 &&
      `${ideal.reached_percent.toFixed(0)}% of the ${inUnit(ideal.value, unit)} that its ${ideal.members} members allow in this layout`,
    addedCpuNote(row),
    row.cache_hit_percent !== null && `cache hit rate ${number(row.cache_hit_percent)}%`,
    // Links from before sync time had columns.
    row.sync_mean_us !== null && !hasSyncs([row]) && `each sync adds ${latency(row.sync_mean_us)}`,
    row.device_side_estimate !== null && `estimate from the device: ${inUnit(row.device_side_estimate, unit)}`,
  ].filter((note) => typeof note === "string");
}

function LayerRows({ result, rows, row, metric, primary, columns, filled }: Props & Layout & { row: Row }) {
  const [open, { toggle }] = useDisclosure();
  const [, show, frozen] = useView();
  const change = changeOf(result, row, metric);
  const trials = result.trials.filter((trial) => trial.layer === row.layer && trial.workload === row.workload);
  const added = hasSyncs(rows) ? row.added_sync_us : row.added_latency_us;
  const rate = result.workloads.find(({ name }) => name === row.workload)?.rate_metric ?? primary;
  const rateUnit = commonUnit(
    rate,
    rows.map((each) => each.figures[rate]),
  );
  const estimate = change?.estimate_percent ?? null;
  return (
    <>
      <Table.Tr>
        <Table.Th scope="row" fw={550} pl={0}>
          <Group gap={4} wrap="nowrap">
            <ActionIcon
              variant="subtle"
              color="gray"
              aria-label="Show each trial"
              className="on-screen"
              aria-expanded={open}
              onClick={toggle}
            >
              {open ? <IconChevronDown size={16} /> : <IconChevronRight size={16} />}
            </ActionIcon>
            <div className="wraps">
              {row.variant === null || frozen ? (
                row.title
              ) : (
                <Anchor
                  component="button"
                  inherit
                  ta="left"
                  title="Show this variant layer by layer"
                  onClick={() => show({ variant: row.variant ?? undefined })}
                >
                  {row.title}
                </Anchor>
              )}
              {notesOn(row, rows, rateUnit, changeOf(result, row, primary)?.verdict === "better").map((note) => (
                <Text key={note} size="xs" c="dimmed">
                  {note}
                </Text>
              ))}
            </div>
          </Group>
        </Table.Th>
        <FigureCells metric={metric} figures={row.figures} columns={columns} />
        {filled.added && (
          <Table.Td className={MINOR}>{added === null ? "" : `${sign(added)}${latency(Math.abs(added))}`}</Table.Td>
        )}
        {hasCpu(rows) && (
          <Table.Td className={MINOR}>
            <Cpu row={row} />
          </Table.Td>
        )}
        {filled.change && (
          <Table.Td className="figure" fw={600} c={change && verdictColour(change)}>
            {change &&
              (change.change_percent !== null
                ? signedPercent(change.change_percent)
                : estimate === null
                  ? MISSING
                  : `estimate ${signedPercent(estimate)}`)}
          </Table.Td>
        )}
        {filled.interval && (
          <Table.Td className={MINOR}>
            {change && (change.interval_percent ? interval(change.interval_percent) : MISSING)}
          </Table.Td>
        )}
        <Table.Td className={MINOR}>
          {row.valid_trials < row.trials ? `${row.valid_trials} of ${row.trials}` : row.trials}
        </Table.Td>
        {filled.change && (
          <Table.Td className="verdict" c={change ? verdictColour(change) : "dimmed"}>
            {change ? change.verdict_text : row.variant === null ? "" : "baseline"}
          </Table.Td>
        )}
      </Table.Tr>
      {"read_iops" in row.figures &&
        (["read", "write"] as const).map((direction) => (
          <Table.Tr key={direction} c="dimmed" fz="xs">
            <Table.Td pl={32} py={2}>
              {direction}s
            </Table.Td>
            <FigureCells metric={metric} figures={directionFigures(row.figures, direction)} columns={columns} />
            <Table.Td colSpan={6} />
          </Table.Tr>
        ))}
      {open &&
        trials.map((trial) => (
          <TrialRow
            key={trial.step}
            trial={trial}
            metric={metric}
            columns={columns}
            isSync={result.syncs.some((sync) => sync.step === trial.step)}
          />
        ))}
    </>
  );
}

function TrialRow({
  trial,
  metric,
  columns,
  isSync,
}: {
  trial: TrialResult;
  metric: Metric;
  columns: Column[];
  isSync: boolean;
}) {
  const [, show] = useView();
  return (
    <Table.Tr bg="var(--sunken)">
      <Table.Td pl={32}>
        <Anchor
          component="button"
          size="sm"
          onClick={() => show(isSync ? { sync: trial.step } : { trial: trial.step })}
        >
          {trial.ended_ms ? "Round" : "Trial"} {trial.round}
          {trial.control && ", control"}
          {trial.confirming && ", fresh trial"}
        </Anchor>
      </Table.Td>
      <FigureCells metric={metric} figures={trial.figures} columns={columns} struck={!trial.valid} />
      <Table.Td colSpan={6}>
        <Group gap={4} pl="md">
          {trial.checks.map((check) => (
            <Badge key={check.code} color={check.invalidates ? "red" : "yellow"} title={check.evidence}>
              {check.invalidates ? `Invalid: ${check.title}` : check.title}
            </Badge>
          ))}
        </Group>
      </Table.Td>
    </Table.Tr>
  );
}
