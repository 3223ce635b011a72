import { Anchor, type AnchorProps, Button, type ButtonProps } from "@mantine/core";
import { createLink } from "@tanstack/react-router";
import type { ReactNode } from "react";

export const TextLink = createLink((props: AnchorProps & { children?: ReactNode }) => (
  <Anchor inherit underline="always" {...props} />
));

export const ButtonLink = createLink((props: ButtonProps) => <Button component="a" {...props} />);
