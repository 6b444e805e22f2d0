import { useEffect, useId, useRef, useState } from "react";
import { address, useFetched } from "../api";
import { TextBox, type TextProps } from "./TextBox";

const PAUSE_MS = 350;

/** Takes a code, and finds one by words of its name. `isLive` also sends the text at a pause in typing. */
export function CrsBox({ isLive, onCommit, ...box }: TextProps & { isLive?: boolean }) {
  const list = useId();
  const [search, setSearch] = useState("");
  const pause = useRef(0);
  const found = useFetched<Record<string, string>>(
    search.length > 1 ? address("crs", { search }) : null,
  ).data;
  useEffect(() => () => clearTimeout(pause.current), []);

  function typed(text: string) {
    clearTimeout(pause.current);
    pause.current = setTimeout(() => {
      setSearch(text);
      if (isLive) onCommit(text.trim());
    }, PAUSE_MS);
  }

  function commit(text: string) {
    clearTimeout(pause.current);
    return onCommit(text);
  }

  return (
    <>
      <TextBox {...box} list={list} placeholder="EPSG code or name" onTyping={typed} onCommit={commit} />
      <datalist id={list}>
        {Object.entries(found ?? { "EPSG:4326": "Longitude and latitude", local: "Plain metres" }).map(
          ([code, name]) => (
            <option key={code} value={code} label={name} />
          ),
        )}
      </datalist>
    </>
  );
}
