import type { ReactNode } from "react";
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
    >
      <header>
        <h2>{title}</h2>
        <IconButton icon="close" label="Close" onClick={close} />
      </header>
      {children}
    </dialog>
  );
}
