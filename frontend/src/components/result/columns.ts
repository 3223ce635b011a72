import { byteUnit, timeUnit, type Unit } from "../../lib/format";

const plain = (name: string) => (): Unit => ({ name, size: 1 });
// iostat's kB are KiB, and its times are in ms.
const kibibytes = (suffix: string) => (largest: number) => {
  const { name, size } = byteUnit(Math.max(1, largest) * 1024);
  return { name: name + suffix, size: size / 1024 };
};
const milliseconds = (largest: number) => {
  const { name, size } = timeUnit((largest || 1) * 1000);
  return { name, size: size / 1000 };
};

// Columns for both directions, for reads and for writes.
export const DEVICE_CHARTS = [
  { title: "IOPS", columns: ["tps", "r/s", "w/s"], unitFor: plain("") },
  { title: "Throughput", columns: ["kB/s", "rkB/s", "wkB/s"], unitFor: kibibytes("/s") },
  { title: "Await", columns: ["await", "r_await", "w_await"], unitFor: milliseconds },
  { title: "Queue length", columns: ["aqu-sz"], unitFor: plain("") },
  { title: "Request size", columns: ["areq-sz", "rareq-sz", "wareq-sz"], unitFor: kibibytes("") },
  { title: "Merges", columns: ["rqm/s", "rrqm/s", "wrqm/s"], unitFor: plain("") },
  { title: "Utilisation", columns: ["%util"], unitFor: plain("%"), ceiling: 100 },
];

export const HOST_CHARTS = {
  cpu: {
    lines: { "%user": "user", "%system": "system", "%iowait": "iowait", "%steal": "steal", "%busiest": "busiest core" },
    unitFor: plain("%"),
    ceiling: 100,
  },
  network: { lines: { "rxkB/s": "received", "txkB/s": "sent" }, unitFor: kibibytes("/s"), ceiling: undefined },
};
