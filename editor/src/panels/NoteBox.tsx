import { setNote } from "../edits";
import { useTyped } from "../typed";
import type { Part } from "../types";

export function NoteBox({ part }: { part: Part }) {
  const typed = useTyped(`note ${part.id}`, part.note ?? "", (text) => setNote(part, text.trim()));
  return (
    <textarea
      aria-label="Note"
      rows={3}
      onKeyDown={({ key, currentTarget }) => key === "Escape" && currentTarget.blur()}
      {...typed}
    />
  );
}
