import { Group, Text, TextInput } from "@mantine/core";
import { api, problemsOf, unwrap } from "../api/client";
import { useCheck } from "../api/queries";
import { momentIn } from "../lib/format";
import { messageAt } from "../lib/problems";

export type Timing = { cron: string; time_zone: string };

/** With the server's reading of them. */
export function TimingFields({ timing, setTiming }: { timing: Timing; setTiming: (timing: Timing) => void }) {
  const { times, problems = [] } = useTimingCheck(timing).data ?? {};
  return (
    <>
      <Group grow align="flex-start">
        {(["cron", "time_zone"] as const).map((key) => (
          <TextInput
            key={key}
            label={key === "cron" ? "Cron line" : "Time zone"}
            value={timing[key]}
            error={messageAt(problems, key)}
            onChange={({ target }) => setTiming({ ...timing, [key]: target.value })}
          />
        ))}
      </Group>
      {times && (
        <Text size="sm" role="status">
          {times.in_words}. Next: {times.next_times.map(momentIn).join("; ")}.
        </Text>
      )}
    </>
  );
}

export const useTimingCheck = (timing: Timing) =>
  useCheck("timing", timing, (body) =>
    unwrap(api.POST("/api/schedules/check", { body: body as Timing })).then(
      (times) => ({ times, problems: [] }),
      (error) => ({ times: null, problems: problemsOf(error) }),
    ),
  );
