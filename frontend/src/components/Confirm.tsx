import { Button, type ButtonProps, Group, Modal, Stack, Text } from "@mantine/core";
import { useDisclosure } from "@mantine/hooks";
import { useMutation } from "@tanstack/react-query";
import { Failure } from "./Page";

type Props = ButtonProps & { label: string; question: string; consequence: string; action: () => Promise<unknown> };

/** A button for something that cannot be undone. */
export function ConfirmButton({ label, question, consequence, action, ...button }: Props) {
  const [opened, { open, close }] = useDisclosure();
  const doing = useMutation({ mutationFn: action, onSuccess: close });
  return (
    <>
      <Button variant="default" {...button} onClick={open}>
        {label}
      </Button>
      <Modal opened={opened} onClose={close} title={question} classNames={{ title: "wraps" }}>
        <Stack>
          <Text size="sm">{consequence}</Text>
          <Failure error={doing.error} />
          <Group justify="flex-end">
            <Button variant="default" onClick={close} data-autofocus>
              Go back
            </Button>
            <Button color="red" loading={doing.isPending} onClick={() => doing.mutate()}>
              {label}
            </Button>
          </Group>
        </Stack>
      </Modal>
    </>
  );
}
