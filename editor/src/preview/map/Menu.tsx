import { type ReactNode, useId, useState } from "react";

type Props = { label: string; isOn?: boolean; children: ReactNode };

/** A button that opens a small panel. Its content exists only while it is open. */
export function Menu({ label, isOn, children }: Props) {
  const id = useId();
  const [isOpen, setOpen] = useState(false);
  return (
    <>
      <button type="button" popoverTarget={id} className={isOn ? "on" : ""}>
        {label}
      </button>
      <div
        id={id}
        className="map-menu"
        popover="auto"
        onToggle={({ newState }) => setOpen(newState === "open")}
      >
        {isOpen && children}
      </div>
    </>
  );
}
