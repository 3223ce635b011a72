import { Button, Card, PasswordInput, Stack, Text, TextInput, Title } from "@mantine/core";
import { useMutation, useQuery } from "@tanstack/react-query";
import { useLocation, useNavigate } from "@tanstack/react-router";
import { useEffect, useState } from "react";
import { api, queryClient, unwrap } from "../../api/client";
import { entering, sessionQuery } from "../../api/session";
import { ButtonLink } from "../../components/Links";
import { Empty, Failure } from "../../components/Page";

export function SignInPage() {
  const navigate = useNavigate();
  const { pathname, hash } = useLocation();
  const user = useQuery(sessionQuery).data?.user;
  const signedIn = Boolean(user);
  // An invitation works once. The first admin can always make another link.
  const home = user && !user.has_password && user.name !== "admin" ? "/account" : "/";
  const [login, setLogin] = useState({ name: "", password: "" });
  const { mutate, error, isPending } = useMutation({
    mutationFn: (token?: string) =>
      unwrap(token ? api.POST("/api/session/link", { body: { token } }) : api.POST("/api/session", { body: login })),
    onSuccess: (session) => queryClient.setQueryData(sessionQuery.queryKey, entering(session)),
  });
  const linkToken = pathname === "/sign-in" && !signedIn ? hash : "";
  useEffect(() => {
    if (linkToken) mutate(linkToken);
  }, [linkToken, mutate]);
  const owner = useQuery({
    queryKey: ["link-owner", hash],
    queryFn: () => unwrap(api.POST("/api/session/link/owner", { body: { token: hash } })),
    enabled: signedIn && hash !== "",
  });
  const invited = owner.data?.user?.name;
  const isSomeoneElses = invited !== undefined && invited !== user?.name;
  const isDone = signedIn && !owner.isLoading && !isSomeoneElses;
  useEffect(() => {
    if (isDone) void navigate({ to: home, replace: true });
  }, [isDone, home, navigate]);

  if (isSomeoneElses && user) {
    return (
      <Empty
        title={`This link signs in ${invited}`}
        actions={
          <>
            <Button loading={isPending} onClick={() => mutate(hash)}>
              Sign in as {invited}
            </Button>
            <ButtonLink to="/" variant="default">
              Stay signed in as {user.name}
            </ButtonLink>
            <Failure error={error} />
          </>
        }
      >
        You are signed in as {user.name}. The link works once, so leave it unused if you mean to pass it on.
      </Empty>
    );
  }
  if (signedIn) return null;
  return (
    <Card maw={400} mx="auto" mt={64} padding="lg">
      <form
        onSubmit={(event) => {
          event.preventDefault();
          mutate(undefined);
        }}
      >
        <Stack>
          <Title c="bright">Sign in</Title>
          <Failure error={error} />
          <TextInput
            label="Name"
            autoComplete="username"
            value={login.name}
            onChange={(event) => setLogin({ ...login, name: event.target.value })}
          />
          <PasswordInput
            label="Password"
            autoComplete="current-password"
            value={login.password}
            onChange={(event) => setLogin({ ...login, password: event.target.value })}
          />
          <Button type="submit" loading={isPending}>
            Sign in
          </Button>
          <Text size="sm" c="dimmed">
            No password? Ask an admin for an invitation, or run <code>iostrata link</code> on the dashboard's machine,
            and open the link that it prints.
          </Text>
        </Stack>
      </form>
    </Card>
  );
}
