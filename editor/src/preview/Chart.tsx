import { useState } from "react";
import { address, useFetched } from "../api";
import { Icon, IconButton } from "../Icon";
import type { ValueQuery } from "./values";

const openAsModal = (dialog: HTMLDialogElement | null) => dialog?.showModal();

/** A click opens it as large as the window, drawn again in finer detail. */
export function Chart({ value, name }: { value: ValueQuery; name: string }) {
  const [isLarge, setLarge] = useState(false);
  const { data, error } = useFetched<string>(address("preview/chart", { ...value, name }));
  const fine = useFetched<string>(isLarge ? address("preview/chart", { ...value, name, large: true }) : null);
  if (error) return <p className="problem">{error.message}</p>;
  return (
    <figure className="chart">
      {data ? (
        <button type="button" title="Open it large" onClick={() => setLarge(true)}>
          <img src={data} alt={`${name} of this output`} />
          <Icon icon="grow" />
        </button>
      ) : (
        <progress />
      )}
      {isLarge && (
        <dialog
          ref={openAsModal}
          className="large-chart"
          aria-label="Chart"
          closedby="any"
          onClose={() => setLarge(false)}
          onKeyDown={(event) => event.stopPropagation()}
        >
          <header>
            <h2>{name === "chart" ? "Chart" : name}</h2>
            <IconButton icon="close" label="Close" onClick={() => setLarge(false)} />
          </header>
          <img src={fine.data ?? data} alt={`${name}, large`} />
        </dialog>
      )}
    </figure>
  );
}
