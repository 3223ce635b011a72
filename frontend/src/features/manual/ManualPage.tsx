import { Card, Stack, Typography } from "@mantine/core";
import { useDocumentTitle } from "@mantine/hooks";
import { Link, useParams } from "@tanstack/react-router";
import type { CSSProperties } from "react";
import Markdown, { defaultUrlTransform } from "react-markdown";
import remarkGfm from "remark-gfm";
import { Empty } from "../../components/Page";

// Bundled, since storage networks often have no internet.
const FILES = import.meta.glob<string>("../../../../docs/*.md", { query: "?raw", import: "default", eager: true });
const IMAGES = import.meta.glob<string>("../../../../docs/images/*.png", {
  query: "?url",
  import: "default",
  eager: true,
});
const PAGES = Object.entries(FILES).map(([path, text]) => ({
  name: path.replace(/.*\/|\.md$/g, ""),
  title: text.slice(2, text.indexOf("\n")),
  text,
}));

export function ManualPage() {
  const { page: name } = useParams({ from: "/manual/$page" });
  const page = PAGES.find((each) => each.name === name);
  useDocumentTitle(`${page?.title ?? "Manual"} · iostrata`);
  return (
    <div className="with-aside" style={{ "--aside": "15rem" } as CSSProperties}>
      {page ? (
        <Card padding="xl">
          <Typography className="manual" fz="sm" maw={900}>
            <Markdown
              remarkPlugins={[remarkGfm]}
              urlTransform={(url) =>
                IMAGES[`../../../../docs/${url}`] ?? defaultUrlTransform(url.replace(/\.md\b/, ""))
              }
            >
              {page.text}
            </Markdown>
          </Typography>
        </Card>
      ) : (
        <Empty title="The manual has no such page">Choose one from the list.</Empty>
      )}
      <Card padding="xs">
        <Stack gap={2}>
          {PAGES.map((each) => (
            <Link
              key={each.name}
              to="/manual/$page"
              params={{ page: each.name }}
              className="top-link"
              data-current={each === page}
            >
              {each.title}
            </Link>
          ))}
        </Stack>
      </Card>
    </div>
  );
}
