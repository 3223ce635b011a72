import { Container, Group, Text } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { Link, Outlet, useLocation } from "@tanstack/react-router";
import { useRole } from "../api/roles";
import { sessionQuery } from "../api/session";
import { ButtonLink } from "../components/Links";
import { Loaded } from "../components/Page";
import { SignInPage } from "../features/account/SignInPage";

const SECTIONS = [
  { to: "/", label: "Runs", paths: /^\/(runs\/|compare|write-up|$)/ },
  { to: "/import", label: "Import", paths: /^\/import/ },
  { to: "/topologies", label: "Topologies", paths: /^\/topologies/ },
  { to: "/workloads", label: "Workloads", paths: /^\/workloads/ },
  { to: "/sizing", label: "Sizing", paths: /^\/sizing/ },
  { to: "/hosts", label: "Hosts", paths: /^\/(hosts|incidents|schedules|groups)/ },
] as const;

export function Shell() {
  const session = useQuery(sessionQuery);
  const { pathname } = useLocation();
  const user = session.data?.user;
  const [operator, admin] = [useRole("operator"), useRole("admin")];
  return (
    <>
      <header className="top-bar on-screen">
        <Container size={1400} py={10}>
          <Group className="top-links">
            <Group gap={8} mr="md" className="brand">
              <img src="/icon.svg" alt="" width={24} height={24} />
              <Text fw={700} fz="lg" c="bright" className={user ? "not-on-phones" : undefined}>
                iostrata
              </Text>
            </Group>
            {user && (
              <>
                <Group component="nav" aria-label="Sections" gap={0} mr="auto">
                  {SECTIONS.filter(({ to }) => operator || to !== "/import").map(({ to, label, paths }) => (
                    <Link key={to} to={to} className="top-link" data-current={paths.test(pathname)}>
                      {label}
                    </Link>
                  ))}
                </Group>
                <Link
                  to="/manual/$page"
                  params={{ page: "diagnosing" }}
                  className="top-link"
                  data-current={pathname.startsWith("/manual")}
                >
                  Manual
                </Link>
                {admin && (
                  <Link to="/team" className="top-link" data-current={pathname === "/team"}>
                    Team
                  </Link>
                )}
                <Link to="/account" className="top-link" data-current={pathname === "/account"}>
                  Account
                </Link>
                {operator && (
                  <ButtonLink to="/launch" size="xs" fz="sm">
                    New run
                  </ButtonLink>
                )}
              </>
            )}
          </Group>
        </Container>
      </header>
      <Container component="main" size={1400} pt="lg" pb={64}>
        <Loaded query={session}>
          {() => (user || pathname === "/sign-in" ? <Outlet key={`${user?.name} ${user?.role}`} /> : <SignInPage />)}
        </Loaded>
      </Container>
    </>
  );
}
