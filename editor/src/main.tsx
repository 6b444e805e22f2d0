import "@xyflow/react/dist/style.css";
import "leaflet/dist/leaflet.css";
import "./styles/base.css";
import "./styles/canvas.css";
import "./styles/panels.css";
import "./styles/preview.css";
import { ReactFlowProvider } from "@xyflow/react";
import { useEffect } from "react";
import { createRoot } from "react-dom/client";
import { get } from "./api";
import { Canvas } from "./canvas/Canvas";
import { useShortcuts } from "./commands";
import { Dialogs } from "./dialogs/Dialogs";
import { open, refresh } from "./document";
import { IconButton } from "./Icon";
import { Inspector } from "./panels/Inspector";
import { Palette } from "./panels/Palette";
import { Toolbar } from "./panels/Toolbar";
import { Preview } from "./preview/Preview";
import { follow } from "./running";
import { complain, show, update, useEditor } from "./store";
import type { Registry, Status } from "./types";

function Toast() {
  const toast = useEditor((now) => now.toast);
  useEffect(() => {
    const timer = setTimeout(() => update({ toast: null }), toast?.isError ? 12_000 : 2500);
    return () => clearTimeout(timer);
  }, [toast]);
  // A popover lies above an open dialog.
  return (
    toast && (
      <div
        className={`toast ${toast.isError ? "bad" : ""}`}
        role="alert"
        popover="manual"
        ref={(box) => box?.showPopover()}
      >
        <span>{toast.text}</span>
        <IconButton icon="close" label="Dismiss" onClick={() => update({ toast: null })} />
      </div>
    )
  );
}

function Banners({ path }: { path: string }) {
  const isRestored = useEditor((now) => now.isRestored);
  const problems = useEditor((now) => now.view.problems.join("\n"));
  return (
    <>
      {isRestored && (
        <p className="banner">
          Your unsaved edits are back.
          <button type="button" onClick={() => open(path, { discard: true })}>
            Discard them
          </button>
          <button type="button" onClick={() => update({ isRestored: false })}>
            Keep them
          </button>
        </p>
      )}
      {problems && (
        <p className="banner problem">
          {problems}
          <button type="button" onClick={() => show({ type: "text" })}>
            Edit the YAML
          </button>
        </p>
      )}
    </>
  );
}

function App() {
  const path = useEditor((now) => now.path);
  const theme = useEditor((now) => now.theme);
  useShortcuts();
  useEffect(() => {
    document.documentElement.dataset.theme = theme;
    document.title = path ? `${path} · toolbox` : "toolbox";
    localStorage.setItem("theme", theme);
  }, [theme, path]);
  return (
    <>
      <Toolbar />
      {path ? <Palette /> : <aside className="palette" />}
      <main>
        {path && <Banners path={path} />}
        <div className="canvas">{path && <Canvas key={path} />}</div>
        <Preview />
      </main>
      <Inspector />
      <Dialogs />
      <Toast />
    </>
  );
}

async function start() {
  const registry = await get<Registry>("start");
  update({ registry });
  const path = sessionStorage.getItem("graph") ?? registry.graph;
  if (!path || !(await open(path))) show({ type: "start" });
  addEventListener("focus", refresh);
  const status = await get<Status>("status");
  follow(status.state === "failed" ? { ...status, state: "idle" } : status);
}

createRoot(document.getElementById("root") as HTMLElement).render(
  <ReactFlowProvider>
    <App />
  </ReactFlowProvider>,
);
start().catch(complain);
