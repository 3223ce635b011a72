import { ActionIcon, Group, Menu, Title } from "@mantine/core";
import { IconDownload } from "@tabler/icons-react";
import { type ComponentProps, type ReactNode, useRef } from "react";
import { download } from "../../lib/download";
import { pngOf, svgOf } from "./chartImage";

type Props = Omit<ComponentProps<"figure">, "title"> & { label: string; title: ReactNode; control?: ReactNode };

/** A chart under its title, which can be saved as a picture. */
export function ChartFigure({ label, title, control, children, ...figure }: Props) {
  const ref = useRef<HTMLElement>(null);
  const svg = () => svgOf(ref.current as Element, ref.current?.querySelector("h3")?.textContent ?? label);
  return (
    <figure ref={ref} aria-label={label} className="chart" {...figure}>
      <Group justify="space-between" wrap="nowrap" align="flex-start" gap={4}>
        <Title order={3} className="wraps" mr="auto">
          {title}
        </Title>
        {control}
        <Menu position="bottom-end">
          <Menu.Target>
            <ActionIcon variant="subtle" color="gray" size={24} className="on-screen" aria-label={`Save: ${label}`}>
              <IconDownload size={15} />
            </ActionIcon>
          </Menu.Target>
          <Menu.Dropdown>
            <Menu.Item onClick={async () => download(label, "png", await pngOf(svg()))}>Save as PNG</Menu.Item>
            <Menu.Item onClick={() => download(label, "svg", svg())}>Save as SVG</Menu.Item>
          </Menu.Dropdown>
        </Menu>
      </Group>
      {children}
    </figure>
  );
}
