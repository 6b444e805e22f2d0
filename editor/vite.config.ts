import { defineConfig } from "vite";

export default defineConfig({
  base: "./",
  build: {
    outDir: "../toolbox/editor/page",
    emptyOutDir: true,
    assetsDir: ".",
    chunkSizeWarningLimit: 1000,
    rolldownOptions: { checks: { moduleLevelDirective: false } },
    license: { fileName: "licenses.md" },
  },
});
