type Node = { id: string; on: string[] };

/** Devices that are joined in any way, with the largest stacks first. */
export function separateStacks<T extends Node>(devices: T[]): T[][] {
  const stackOf = new Map(devices.map((device) => [device.id, [device]]));
  for (const { id, on } of devices) {
    for (const lower of on) {
      const [own, other] = [stackOf.get(id), stackOf.get(lower)];
      if (!own || !other || own === other) continue;
      own.push(...other);
      for (const member of other) stackOf.set(member.id, own);
    }
  }
  const name = (stack: T[]) => stack[0]?.id ?? "";
  return [...new Set(stackOf.values())].sort(
    (first, second) => second.length - first.length || name(first).localeCompare(name(second), "en", { numeric: true }),
  );
}
