type Settings = Record<string, string>;
type Built = { kind: string; title: string; settings: Settings };
/** `own` has a line for each layer, with the settings in which they differ. */
type Group = { title: string; shared: Settings; own?: Settings };

const FEWEST_GROUPED = 3;
const NAMING = ["device", "identity"];

/** Says once what a shelf of disks has in common, so that the odd one stands out. */
export function alikeGroups(layers: Built[]): Group[] {
  const runs: Built[][] = [];
  for (const layer of layers) {
    const run = runs.at(-1);
    if (run?.[0]?.kind === layer.kind) run.push(layer);
    else runs.push([layer]);
  }
  return runs.flatMap((run) =>
    run.length < FEWEST_GROUPED ? run.map(({ title, settings }) => ({ title, shared: settings })) : grouped(run),
  );
}

function grouped(run: Built[]): Group {
  const isShared = ([name, value]: [string, string]) => run.every((each) => each.settings[name] === value);
  const line = ({ settings }: Built) =>
    Object.entries(settings)
      .filter((entry) => !isShared(entry))
      .map(([name, value]) => (NAMING.includes(name) ? value : `${name} ${value}`))
      .join(" · ");
  return {
    title: `${run[0]?.title} to ${run.at(-1)?.title}`,
    shared: Object.fromEntries(Object.entries(run[0]?.settings ?? {}).filter(isShared)),
    own: run.some(line) ? Object.fromEntries(run.map((each) => [each.title, line(each)])) : undefined,
  };
}
