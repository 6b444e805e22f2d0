import type { ReactNode } from "react";
import { save } from "../document";
import { IconButton } from "../Icon";
import { show, useEditor } from "../store";

function openAsModal(dialog: HTMLDialogElement | null) {
  dialog?.showModal();
  dialog?.querySelector<HTMLElement>("[data-first]")?.focus();
}

export function Modal({
  title,
  className,
  children,
}: {
  title: string;
  className?: string;
  children: ReactNode;
}) {
  const hasGraph = useEditor((now) => now.path !== null);
  const close = () => show(hasGraph ? null : { type: "start" });
  return (
    <dialog
      ref={openAsModal}
      className={`nokey ${className}`}
      aria-label={title}
      onCancel={(event) => {
        event.preventDefault();
        close();
      }}
      onClose={({ currentTarget }) => currentTarget.isConnected && openAsModal(currentTarget)} // A second Escape cannot be refused.
      onKeyDown={(event) => {
        if (!(event.ctrlKey || event.metaKey) || event.key.toLowerCase() !== "s") return;
        event.preventDefault();
        if (hasGraph) save();
      }}
    >
      <header>
        <h2>{title}</h2>
        <IconButton icon="close" label="Close" onClick={close} />
      </header>
      {children}
    </dialog>
  );
}
