import "@xyflow/react/dist/style.css";
import "leaflet/dist/leaflet.css";
import "./styles/base.css";
import "./styles/canvas.css";
import "./styles/panels.css";
import "./styles/preview.css";
import "./styles/work.css";
import { ReactFlowProvider } from "@xyflow/react";
import { useEffect } from "react";
import { createRoot } from "react-dom/client";
import { get } from "./api";
import { Canvas } from "./canvas/Canvas";
import { useShortcuts } from "./commands";
import { Dialogs } from "./dialogs/Dialogs";
import { resume } from "./document";
import { IconButton } from "./Icon";
import { Banners } from "./panels/Banners";
import { Inspector } from "./panels/Inspector";
import { Palette } from "./panels/Palette";
import { Summary } from "./panels/Summary";
import { Toolbar } from "./panels/Toolbar";
import { Preview } from "./preview/Preview";
import { watch } from "./running";
import { complain, update, useEditor } from "./store";
import type { Registry } from "./types";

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
        {path && <Banners />}
        <div className="canvas">{path && <Canvas key={path} />}</div>
        <Preview />
      </main>
      <div className="side">
        {path ? <Inspector /> : <aside className="inspector" />}
        <Summary />
      </div>
      <Dialogs />
      <Toast />
    </>
  );
}

async function start() {
  const registry = await get<Registry>("start");
  update({ registry });
  await resume();
  watch();
}

createRoot(document.getElementById("root") as HTMLElement).render(
  <ReactFlowProvider>
    <App />
  </ReactFlowProvider>,
);
start().catch(complain);
