// The entry of shared links and HTML exports: one script with no router, whose data is in the page.
import "@mantine/core/styles.css";
import "./report.css";
import "./styles.css";
import { MantineProvider } from "@mantine/core";
import { createRoot } from "react-dom/client";
import { ReportPage } from "../features/report/ReportPage";
import { theme, variables } from "./theme";

createRoot(document.getElementById("root") as HTMLElement).render(
  <MantineProvider theme={theme} cssVariablesResolver={variables} defaultColorScheme="auto">
    <ReportPage {...JSON.parse(document.getElementById("report")?.textContent ?? "")} />
  </MantineProvider>,
);
