import { gzipSync } from "node:zlib";
import { defineConfig, type Plugin } from "vite";

const UI = "../backend/iostrata_server/bundled/ui";

/** The dashboard sends these copies as they are. */
const gzippedCopies: Plugin = {
  name: "gzipped copies",
  generateBundle: {
    order: "post",
    handler(_, bundle) {
      for (const file of Object.values(bundle).filter(({ fileName }) => /\.(js|css)$/.test(fileName))) {
        const source = gzipSync(file.type === "chunk" ? file.code : file.source, { level: 9 });
        this.emitFile({ type: "asset", fileName: `${file.fileName}.gz`, source });
      }
    },
  },
};

// Vite 6 is the last line that runs on the Node 18 of Debian 12 and Ubuntu 24.04.
export default defineConfig(({ mode }) => {
  const isReport = mode === "report";
  return {
    publicDir: !isReport && "public",
    plugins: isReport ? [] : [gzippedCopies],
    build: {
      outDir: isReport ? `${UI}/report` : UI,
      emptyOutDir: true,
      // An exported report is one file, so its script and styles must each be one too.
      assetsInlineLimit: isReport ? 100_000 : 0,
      cssCodeSplit: !isReport,
      reportCompressedSize: false,
      chunkSizeWarningLimit: 1200,
      rollupOptions: {
        ...(isReport && {
          input: "src/app/report.tsx",
          output: { format: "iife", entryFileNames: "report.js", assetFileNames: "report[extname]" },
        }),
        onwarn: (warning, warn) => {
          if (warning.code !== "MODULE_LEVEL_DIRECTIVE" && warning.code !== "SOURCEMAP_ERROR") warn(warning);
        },
      },
    },
    server: { proxy: { "/api": "http://127.0.0.1:8640" }, fs: { allow: [".."] } },
  };
});
