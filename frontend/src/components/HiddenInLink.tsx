import { Stack, TagsInput, Text } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { api, unwrap } from "../api/client";
import type { Schemas } from "../api/types";
import { Code } from "./Code";
import { Failure } from "./Page";

type Props = { link: Schemas["ShareView"]; words: string[]; onWords: (words: string[]) => void };

/** What a link replaces, for its sharer to check and add to. */
export function HiddenInLink({ link, words, onWords }: Props) {
  const hidden = useQuery({
    queryKey: ["hidden", link.id, link.hide_hosts, link.hidden_words],
    queryFn: () => unwrap(api.GET("/api/shares/{share_id}/hidden", { params: { path: { share_id: link.id } } })),
  });
  const replacements = hidden.data?.replacements;
  return (
    <Stack gap={6}>
      <TagsInput
        size="xs"
        label="Also hide these words"
        description="Such as a customer or a project. Press Enter after each."
        value={words}
        onChange={onWords}
      />
      <Failure error={hidden.error} />
      {replacements && (
        <Text size="xs" className="wraps" role="status">
          {replacements.length === 0
            ? "Nothing was found to replace."
            : `Replaced: ${replacements.map(({ text, stand_in }) => `${text} → ${stand_in}`).join("; ")}.`}
        </Text>
      )}
      {hidden.data && (
        <details>
          <summary>Preview its text</summary>
          <Code label="Preview" text={hidden.data.preview} height={260} />
        </details>
      )}
    </Stack>
  );
}
