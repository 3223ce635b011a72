import { Alert, Button, Group, PasswordInput, SimpleGrid, Stack, Text, TextInput } from "@mantine/core";
import { useMutation, useQuery } from "@tanstack/react-query";
import { type FormEvent, useState } from "react";
import { api, problemsOf, queryClient, unwrap } from "../../api/client";
import { useRole } from "../../api/roles";
import { sessionQuery } from "../../api/session";
import { Code } from "../../components/Code";
import { ConfirmButton } from "../../components/Confirm";
import { OnceButton } from "../../components/OnceButton";
import { Failure, Page, Section } from "../../components/Page";
import { LinkCard, sharesQuery } from "../../components/ShareButton";
import { moment } from "../../lib/format";
import { messageAt } from "../../lib/problems";

const submitting = (action: () => void) => (event: FormEvent) => {
  event.preventDefault();
  action();
};

export function AccountPage() {
  const user = useQuery(sessionQuery).data?.user;
  const signOut = useMutation({
    mutationFn: () => unwrap(api.DELETE("/api/session")),
    onSuccess: () => location.assign("/"),
  });
  return (
    <Page
      title="Account"
      lead={`Signed in as ${user?.name}, with the ${user?.role} role.`}
      actions={
        <Button variant="default" onClick={() => signOut.mutate()}>
          Sign out
        </Button>
      }
    >
      <Failure error={signOut.error} />
      <SimpleGrid cols={{ base: 1, md: 2 }}>
        <Password exists={user?.has_password ?? false} />
        <Tokens />
      </SimpleGrid>
      {useRole("operator") && <Links />}
    </Page>
  );
}

function Links() {
  const links = useQuery(sharesQuery()).data ?? [];
  return (
    links.length > 0 && (
      <Section title="Share links" lead="Everyone's links that still open.">
        <SimpleGrid cols={{ base: 1, md: 2 }}>
          {links.map((link) => (
            <LinkCard key={link.id} link={link} />
          ))}
        </SimpleGrid>
      </Section>
    )
  );
}

function Password({ exists }: { exists: boolean }) {
  const [body, setBody] = useState({ current: "", new: "" });
  const saving = useMutation({
    mutationFn: () => unwrap(api.PUT("/api/account/password", { body })),
    onSuccess: () => {
      setBody({ current: "", new: "" });
      return queryClient.invalidateQueries(sessionQuery);
    },
  });
  const problems = problemsOf(saving.error);
  const field = (key: keyof typeof body) => ({
    value: body[key],
    error: messageAt(problems, key),
    onChange: (event: { target: { value: string } }) => setBody({ ...body, [key]: event.target.value }),
  });
  return (
    <Section
      title="Password"
      lead={exists ? "Changing it signs your other browsers out." : "Set one to sign in without a link."}
    >
      <Stack component="form" gap="sm" onSubmit={submitting(saving.mutate)}>
        {exists && <PasswordInput label="Current password" autoComplete="current-password" {...field("current")} />}
        <PasswordInput label="New password" autoComplete="new-password" {...field("new")} />
        {problems.length === 0 && <Failure error={saving.error} />}
        {saving.isSuccess && <Alert color="teal">The password is set.</Alert>}
        <OnceButton type="submit" mr="auto" loading={saving.isPending}>
          Set password
        </OnceButton>
      </Stack>
    </Section>
  );
}

function Tokens() {
  const [name, setName] = useState("");
  const tokens = useQuery({ queryKey: ["tokens"], queryFn: () => unwrap(api.GET("/api/account/tokens")) });
  const creating = useMutation({
    mutationFn: () => unwrap(api.POST("/api/account/tokens", { body: { name } })),
    onSuccess: () => tokens.refetch().then(() => setName("")),
  });
  const revoke = (token_id: number) =>
    unwrap(api.DELETE("/api/account/tokens/{token_id}", { params: { path: { token_id } } })).then(() => {
      creating.reset();
      return tokens.refetch();
    });
  return (
    <Section title="API tokens" lead="For the command line and scripts on other machines. A token has your role.">
      <Stack gap="sm">
        {tokens.data?.map((token) => (
          <Group key={token.id} justify="space-between" wrap="nowrap">
            <div className="wraps">
              {token.name}
              <Text size="xs" c="dimmed">
                Made {moment(token.created_at)}
              </Text>
            </div>
            <ConfirmButton
              label="Revoke"
              size="xs"
              miw="max-content"
              question={`Revoke “${token.name}”?`}
              consequence="Whatever uses it stops working at once."
              action={() => revoke(token.id)}
            />
          </Group>
        ))}
        <Group component="form" align="flex-start" onSubmit={submitting(creating.mutate)}>
          <TextInput
            aria-label="What the token is for"
            placeholder="What it is for"
            flex={1}
            value={name}
            error={messageAt(problemsOf(creating.error)) ?? creating.error?.message}
            onChange={(event) => setName(event.target.value)}
          />
          <OnceButton type="submit" variant="default" loading={creating.isPending}>
            Make a token
          </OnceButton>
        </Group>
        {creating.data && (
          <>
            <Text size="sm">Copy it now. It is not shown again.</Text>
            <Code
              label="New token"
              text={`export IOSTRATA_URL=${location.origin}\nexport IOSTRATA_TOKEN=${creating.data.token}`}
            />
          </>
        )}
      </Stack>
    </Section>
  );
}
