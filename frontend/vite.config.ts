import { defineConfig } from "vite";

// Vite 6 is the last line that runs on the Node 18 of Debian 12 and Ubuntu 24.04.
export default defineConfig({
  build: {
    outDir: "../backend/iostrata_server/bundled/ui",
    emptyOutDir: true,
    assetsInlineLimit: 0,
    chunkSizeWarningLimit: 800,
    rollupOptions: {
      onwarn: (warning, warn) => {
        if (warning.code !== "MODULE_LEVEL_DIRECTIVE" && warning.code !== "SOURCEMAP_ERROR") warn(warning);
      },
    },
  },
  server: { proxy: { "/api": "http://127.0.0.1:8640" }, fs: { allow: [".."] } },
});
