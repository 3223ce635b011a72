import { type CSSVariablesResolver, createTheme } from "@mantine/core";
import type { MouseEvent } from "react";

const dialogProps = {
  closeButtonProps: { "aria-label": "Close" },
  // After a double click on what opens a dialog, the second click lands here, and would close it.
  overlayProps: { onClickCapture: (event: MouseEvent) => event.detail > 1 && event.stopPropagation() },
};

export const theme = createTheme({
  fontFamily: "'Inter Variable', system-ui, sans-serif",
  primaryColor: "indigo",
  primaryShade: 7,
  defaultRadius: "md",
  cursorType: "pointer",
  respectReducedMotion: true,
  headings: {
    fontWeight: "650",
    sizes: { h1: { fontSize: "1.5rem" }, h2: { fontSize: "1.05rem" }, h3: { fontSize: "0.95rem" } },
  },
  components: {
    Badge: { defaultProps: { variant: "light", tt: "none", radius: "sm", fw: 600, fz: "xs" } },
    Card: { defaultProps: { withBorder: true, padding: "md" } },
    Drawer: { defaultProps: dialogProps },
    InputWrapper: { defaultProps: { inputWrapperOrder: ["label", "input", "error", "description"] } },
    Modal: { defaultProps: dialogProps },
  },
});

// Mantine's own greys and reds are too faint for small text.
export const variables: CSSVariablesResolver = () => ({
  variables: {},
  light: {
    "--mantine-color-dimmed": "#5b636e",
    "--mantine-color-placeholder": "#6f7782",
    "--mantine-color-error": "#c92a2a",
    "--mantine-color-yellow-light-color": "#7a4f00",
    "--mantine-color-teal-light-color": "#056548",
    "--mantine-color-red-light-color": "#a81f1f",
    "--mantine-color-red-filled": "#c92a2a",
  },
  dark: {
    "--mantine-color-dimmed": "#a6abb3",
    "--mantine-color-placeholder": "#969ca5",
    "--mantine-color-error": "#ff8787",
    "--mantine-color-anchor": "#91a7ff",
    "--mantine-color-red-filled": "#c92a2a",
  },
});
