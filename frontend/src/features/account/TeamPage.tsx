import { Group, NativeSelect, Stack, Table, Text, TextInput } from "@mantine/core";
import { useMutation, useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { api, problemsOf, queryClient, unwrap } from "../../api/client";
import { ROLES, type Role } from "../../api/roles";
import { sessionQuery } from "../../api/session";
import type { Schemas } from "../../api/types";
import { Code } from "../../components/Code";
import { ConfirmButton } from "../../components/Confirm";
import { OnceButton } from "../../components/OnceButton";
import { Failure, Loaded, Page, Section } from "../../components/Page";
import { messageAt } from "../../lib/problems";
import { AuditLog } from "./AuditLog";
import { Notices } from "./Notices";

type Invited = Schemas["Invited"];

const refresh = () => queryClient.invalidateQueries();

async function signInWith({ url }: Invited) {
  await unwrap(api.POST("/api/session/link", { body: { token: new URL(url).hash.slice(1) } }));
  location.assign("/account");
}

export function TeamPage() {
  const users = useQuery({ queryKey: ["users"], queryFn: () => unwrap(api.GET("/api/users")) });
  const [invited, setInvited] = useState<Invited>();
  return (
    <Page title="Team">
      <Loaded query={users}>
        {(all) => (
          <>
            <Section
              title="People"
              lead="Viewers read, compare and export. Operators also launch, import, share and delete. Admins also manage hosts, people and notices."
            >
              <Stack>
                <Table className="stacks-on-phones">
                  <Table.Tbody>
                    {all.map((user) => (
                      <Person key={user.id} user={user} onInvited={setInvited} />
                    ))}
                  </Table.Tbody>
                </Table>
                <Invite onInvited={setInvited} />
                {invited && (
                  <>
                    <Text size="sm" className="wraps">
                      Send this to {invited.name}. It signs them in once, within a week, and is not shown again.
                    </Text>
                    <Code label="Invitation" text={invited.url} />
                  </>
                )}
              </Stack>
            </Section>
            <Notices />
            <AuditLog />
          </>
        )}
      </Loaded>
    </Page>
  );
}

function Person({ user, onInvited }: { user: Schemas["UserView"]; onInvited: (invited: Invited) => void }) {
  const params = { path: { user_id: user.id } };
  const isMe = useQuery(sessionQuery).data?.user?.name === user.name;
  // Arrow keys pass through the other roles, so a choice is saved only when asked.
  const [chosen, choose] = useState<Role>();
  const changing = useMutation({
    mutationFn: (role: Role) => unwrap(api.PUT("/api/users/{user_id}/role", { params, body: { role } })),
    onSuccess: () => refresh().then(() => choose(undefined)),
  });
  return (
    <Table.Tr>
      <Table.Th scope="row" fw={550} className="wraps" pl={0}>
        {user.name}
        {!user.has_password && (
          <Text size="xs" c="dimmed">
            has no password yet
          </Text>
        )}
        <Failure error={changing.error} />
      </Table.Th>
      <Table.Td w={{ base: 96, sm: 140 }}>
        <NativeSelect
          size="xs"
          aria-label={`Role of ${user.name}`}
          data={[...ROLES]}
          value={chosen ?? user.role}
          onChange={({ target }) => choose(target.value as Role)}
        />
        {chosen && chosen !== user.role && (
          <OnceButton size="xs" mt={4} fullWidth loading={changing.isPending} onClick={() => changing.mutate(chosen)}>
            Make {chosen}
          </OnceButton>
        )}
      </Table.Td>
      <Table.Td w={{ sm: 240 }} pr={0}>
        <Group gap="xs" justify="flex-end" wrap="nowrap">
          <ConfirmButton
            size="xs"
            label="Reset password"
            question={`Reset the password of ${user.name}?`}
            consequence={
              isMe
                ? "Your other browsers are signed out. This one stays signed in, so that you can set a new password."
                : "Their browsers are signed out, and you get a new invitation to send them."
            }
            action={() =>
              unwrap(api.POST("/api/users/{user_id}/reset", { params })).then(isMe ? signInWith : onInvited)
            }
          />
          <ConfirmButton
            size="xs"
            label="Remove"
            question={`Remove ${user.name}?`}
            consequence="Their sign-ins and API tokens stop working at once. Their runs and share links stay."
            action={() => unwrap(api.DELETE("/api/users/{user_id}", { params })).then(refresh)}
          />
        </Group>
      </Table.Td>
    </Table.Tr>
  );
}

function Invite({ onInvited }: { onInvited: (invited: Invited) => void }) {
  const [body, setBody] = useState({ name: "", role: "viewer" as Role });
  const inviting = useMutation({
    mutationFn: () => unwrap(api.POST("/api/users", { body })),
    onSuccess: (invited) => {
      onInvited(invited);
      setBody({ ...body, name: "" });
      return refresh();
    },
  });
  return (
    <Group
      component="form"
      align="flex-start"
      onSubmit={(event) => {
        event.preventDefault();
        inviting.mutate();
      }}
    >
      <TextInput
        flex="1 1 12rem"
        maw={360}
        aria-label="Name"
        placeholder="Their sign-in name"
        value={body.name}
        error={messageAt(problemsOf(inviting.error)) ?? inviting.error?.message}
        onChange={({ target }) => setBody({ ...body, name: target.value })}
      />
      <NativeSelect
        aria-label="Role"
        data={[...ROLES]}
        value={body.role}
        onChange={({ target }) => setBody({ ...body, role: target.value as Role })}
      />
      <OnceButton type="submit" loading={inviting.isPending}>
        Invite
      </OnceButton>
    </Group>
  );
}
