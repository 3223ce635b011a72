import { Button, type ButtonProps, Group, Modal, Stack, Text } from "@mantine/core";
import { useDisclosure } from "@mantine/hooks";
import { useMutation } from "@tanstack/react-query";
import { OnceButton } from "./OnceButton";
import { Failure } from "./Page";

type Props = { label: string; question: string; consequence: string; action: () => Promise<unknown> };

/** A button for something that cannot be undone. */
export function ConfirmButton({ label, question, consequence, action, ...button }: ButtonProps & Props) {
  const [opened, { open, close }] = useDisclosure();
  return (
    <>
      <Button variant="default" {...button} onClick={open}>
        {label}
      </Button>
      <ConfirmDialog {...{ label, question, consequence, action, opened, close }} />
    </>
  );
}

export function ConfirmDialog({
  label,
  question,
  consequence,
  action,
  opened,
  close,
}: Props & { opened: boolean; close: () => void }) {
  const doing = useMutation({ mutationFn: action, onSuccess: close });
  return (
    <Modal opened={opened} onClose={close} title={question} classNames={{ title: "wraps" }}>
      <Stack>
        <Text size="sm">{consequence}</Text>
        <Failure error={doing.error} />
        <Group justify="flex-end">
          <Button variant="default" onClick={close} data-autofocus>
            Go back
          </Button>
          <OnceButton color="red" loading={doing.isPending} onClick={() => doing.mutate()}>
            {label}
          </OnceButton>
        </Group>
      </Stack>
    </Modal>
  );
}
