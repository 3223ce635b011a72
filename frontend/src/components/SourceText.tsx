import { Group, Pagination, Stack, Text } from "@mantine/core";
import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { useEffect, useRef, useState } from "react";
import { api, unwrap } from "../api/client";
import type { Contents } from "../api/types";
import { Loaded } from "./Page";

const PAGE_LINES = 1000;

type Props = { digest: string; contents: Contents; line?: number };

/** An imported text with its line numbers, marked with what was understood. It opens at `line`. */
export function SourceText({ digest, contents, line = 1 }: Props) {
  const [page, setPage] = useState(Math.ceil(line / PAGE_LINES));
  const first = (page - 1) * PAGE_LINES + 1;
  const text = useQuery({
    queryKey: ["upload", digest, first],
    queryFn: () =>
      unwrap(
        api.GET("/api/uploads/{digest}/lines", { params: { path: { digest }, query: { first, count: PAGE_LINES } } }),
      ),
    placeholderData: keepPreviousData,
    staleTime: Number.POSITIVE_INFINITY,
  });
  const box = useRef<HTMLElement>(null);
  useEffect(() => {
    const target = text.data && box.current?.querySelector<HTMLElement>(`[data-line="${line}"]`);
    box.current?.scrollTo({ top: (target?.offsetTop ?? 0) - 60 });
  }, [text.data, line]);
  const spans = contents.understood.filter((each) => each.last_line >= first && each.first_line < first + PAGE_LINES);
  return (
    <Loaded query={text}>
      {({ lines, total }) => (
        <Stack gap="xs">
          {/* biome-ignore lint/a11y/noNoninteractiveTabindex: a keyboard must be able to scroll it */}
          <section ref={box} className="source" aria-label="The text" tabIndex={0}>
            {lines.map((content, index) => {
              const at = first + index;
              const problems = contents.problems.filter((each) => each.line === at);
              const read = spans.some((each) => each.first_line <= at && at <= each.last_line);
              return (
                <div key={at} data-line={at} data-mark={problems.length ? "problem" : read ? "read" : undefined}>
                  {content}
                  {problems.map((each) => (
                    <em key={each.message}>{each.message}</em>
                  ))}
                </div>
              );
            })}
          </section>
          <Group justify="space-between">
            <Text size="xs" c="dimmed">
              Lines with a blue edge were understood. The others give no figures.
            </Text>
            <Pagination
              size="sm"
              hideWithOnePage
              withControls={false}
              total={Math.ceil(total / PAGE_LINES)}
              value={page}
              onChange={setPage}
            />
          </Group>
        </Stack>
      )}
    </Loaded>
  );
}
