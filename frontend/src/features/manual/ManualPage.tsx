import { Card, Stack, Typography } from "@mantine/core";
import { useDocumentTitle } from "@mantine/hooks";
import { Link, useParams } from "@tanstack/react-router";
import { type CSSProperties, useEffect } from "react";
import Markdown, { type Components, defaultUrlTransform } from "react-markdown";
import rehypeSlug from "rehype-slug";
import remarkGfm from "remark-gfm";
import { Empty } from "../../components/Page";

// Bundled, since storage networks often have no internet.
const FILES = import.meta.glob<string>("../../../../docs/*.md", { query: "?raw", import: "default", eager: true });
const IMAGES = import.meta.glob<string>("../../../../docs/images/*.png", {
  query: "?url",
  import: "default",
  eager: true,
});
// In the README's order. A page that is not named here comes first, where it is noticed.
const ORDER =
  "diagnosing past questions costs stacks workloads sweeps together tuning advice sizing import reviews fleets method checks safety hosts systems layers access deployment performance cli development".split(
    " ",
  );
const PAGES = Object.entries(FILES)
  .map(([path, text]) => ({ name: path.replace(/.*\/|\.md$/g, ""), title: text.slice(2, text.indexOf("\n")), text }))
  .toSorted((a, b) => ORDER.indexOf(a.name) - ORDER.indexOf(b.name));

const SCROLLING: Components = {
  // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it
  pre: ({ children }) => <pre tabIndex={0}>{children}</pre>,
  // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it
  table: ({ children }) => <table tabIndex={0}>{children}</table>,
};

export function ManualPage() {
  const { page: name } = useParams({ from: "/manual/$page" });
  const page = PAGES.find((each) => each.name === name);
  // The browser looked for the heading before this page had loaded.
  useEffect(() => void document.getElementById(location.hash.slice(1))?.scrollIntoView(), []);
  useDocumentTitle(`${page?.title ?? "Manual"} · iostrata`);
  return (
    <div className="with-aside" style={{ "--aside": "15rem" } as CSSProperties}>
      {page ? (
        <Card p={{ base: "md", sm: "xl" }}>
          <Typography className="manual" fz="sm" maw={900}>
            <Markdown
              components={SCROLLING}
              remarkPlugins={[remarkGfm]}
              rehypePlugins={[rehypeSlug]}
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
