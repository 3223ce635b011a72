import { ActionIcon, Button, Menu, Modal, Stack, TagsInput, Textarea, TextInput } from "@mantine/core";
import { IconDots } from "@tabler/icons-react";
import { useMutation, useQuery } from "@tanstack/react-query";
import { useNavigate } from "@tanstack/react-router";
import { useState } from "react";
import { api, problemsOf, queryClient, unwrap } from "../../api/client";
import { filterChoicesQuery, runQuery } from "../../api/queries";
import type { Run, Schemas } from "../../api/types";
import { ConfirmDialog } from "../../components/Confirm";
import { Failure } from "../../components/Page";
import { sharesQuery } from "../../components/ShareButton";
import { counted } from "../../lib/format";
import { messageAt } from "../../lib/problems";

function useEdit({ id }: Run, onDone?: () => void) {
  return useMutation({
    mutationFn: (body: Schemas["RunEdit"]) =>
      unwrap(api.PATCH("/api/runs/{run_id}", { params: { path: { run_id: id } }, body })),
    onSuccess: () => queryClient.invalidateQueries(runQuery(id)).then(onDone),
  });
}

export function ManageMenu({ run }: { run: Run }) {
  const navigate = useNavigate();
  const [dialog, setDialog] = useState<"edit" | "delete">();
  const close = () => setDialog(undefined);
  const editing = useEdit(run);
  const links = useQuery(sharesQuery(run.id)).data?.length ?? 0;
  const remove = async () => {
    await unwrap(
      api.DELETE("/api/runs/{run_id}", { params: { path: { run_id: run.id }, query: { with_links: links > 0 } } }),
    );
    await navigate({ to: "/" });
    queryClient.removeQueries({ queryKey: ["run", run.id] });
  };
  const ended = run.ended_at !== null;
  return (
    <>
      <Menu position="bottom-end">
        <Menu.Target>
          <ActionIcon variant="default" size={36} aria-label="More">
            <IconDots size={18} />
          </ActionIcon>
        </Menu.Target>
        <Menu.Dropdown>
          <Menu.Item onClick={() => setDialog("edit")}>Rename, tag or annotate</Menu.Item>
          <Menu.Item disabled={!ended} onClick={() => editing.mutate({ baseline: !run.baseline })}>
            {run.baseline ? "Unpin as baseline" : "Pin as baseline"}
          </Menu.Item>
          <Menu.Item disabled={!ended} onClick={() => editing.mutate({ archived: !run.archived })}>
            {run.archived ? "Take out of the archive" : "Archive"}
          </Menu.Item>
          <Menu.Divider />
          <Menu.Item
            disabled={!ended}
            c={ended ? "var(--mantine-color-error)" : undefined}
            onClick={() => setDialog("delete")}
          >
            Delete
          </Menu.Item>
        </Menu.Dropdown>
      </Menu>
      <Modal opened={editing.isError} onClose={editing.reset} title="The run was not changed">
        <Failure error={editing.error} />
      </Modal>
      <Modal
        opened={dialog === "edit"}
        onClose={close}
        closeOnClickOutside={false}
        title="Rename, tag or annotate"
        size="lg"
      >
        <Labels run={run} close={close} />
      </Modal>
      <ConfirmDialog
        opened={dialog === "delete"}
        close={close}
        label="Delete"
        question={`Delete ${run.name}?`}
        consequence={`${links ? `It is shared: ${counted(links, "link")} will stop opening. ` : ""}Its figures, samples and raw output go for good. Archiving only hides it.`}
        action={remove}
      />
    </>
  );
}

function Labels({ run, close }: { run: Run; close: () => void }) {
  const [labels, setLabels] = useState({ name: run.name, tags: run.tags, note: run.note });
  const editing = useEdit(run, close);
  const problems = problemsOf(editing.error);
  return (
    <form
      onSubmit={(event) => {
        event.preventDefault();
        editing.mutate(labels);
      }}
    >
      <Stack>
        <TextInput
          label="Name"
          data-autofocus
          value={labels.name}
          error={messageAt(problems, "name")}
          onChange={({ target }) => setLabels({ ...labels, name: target.value })}
        />
        <TagsInput
          label="Tags"
          description="Press Enter or a comma after each tag."
          data={useQuery(filterChoicesQuery).data?.tag}
          value={labels.tags}
          error={messageAt(problems, "tags")}
          onChange={(tags) => setLabels({ ...labels, tags })}
        />
        <Textarea
          label="Note"
          description="Shown above the result, and in links made from now on."
          rows={4}
          value={labels.note}
          error={messageAt(problems, "note")}
          onChange={({ target }) => setLabels({ ...labels, note: target.value })}
        />
        {problems.length === 0 && <Failure error={editing.error} />}
        <Button type="submit" ml="auto" loading={editing.isPending}>
          Save
        </Button>
      </Stack>
    </form>
  );
}
