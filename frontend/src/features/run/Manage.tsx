import { ActionIcon, Menu, Modal } from "@mantine/core";
import { IconDots } from "@tabler/icons-react";
import { useMutation, useQuery } from "@tanstack/react-query";
import { useNavigate } from "@tanstack/react-router";
import { useState } from "react";
import { api, queryClient, unwrap } from "../../api/client";
import type { Run, Schemas } from "../../api/types";
import { ConfirmDialog } from "../../components/Confirm";
import { onFirstClick } from "../../components/OnceButton";
import { Failure } from "../../components/Page";
import { sharesQuery } from "../../components/ShareButton";
import { counted } from "../../lib/format";
import { editRun, Labels } from "./Labels";

export function ManageMenu({ run }: { run: Run }) {
  const navigate = useNavigate();
  const [dialog, setDialog] = useState<"edit" | "delete">();
  const close = () => setDialog(undefined);
  const editing = useMutation({ mutationFn: (edit: Schemas["RunEdit"]) => editRun(run.id, edit) });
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
          <Menu.Item disabled={!ended} onClick={onFirstClick(() => editing.mutate({ baseline: !run.baseline }))}>
            {run.baseline ? "Unpin as baseline" : "Pin as baseline"}
          </Menu.Item>
          <Menu.Item disabled={!ended} onClick={onFirstClick(() => editing.mutate({ archived: !run.archived }))}>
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
        consequence={[
          links > 0 && `It is shared: ${counted(links, "link")} will stop opening.`,
          run.group_run && `The result of the run on ${run.group_run.label} will leave this host out, and say so.`,
          "Its figures, samples and raw output go for good. Archiving only hides it.",
        ]
          .filter(Boolean)
          .join(" ")}
        action={remove}
      />
    </>
  );
}
