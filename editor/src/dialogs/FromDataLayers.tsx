/** The layers that were picked in "Start from my data", and which of them hold classes. */

import type { useFetched } from "../api";
import type { Entry } from "./Files";

/** What the data leave open. `subject` tells which field answers it. */
export type Question = { subject: string; text: string };

export type Layers = {
  names?: string[];
  /** Those with whole numbers, which could be classes or measurements. */
  doubtful?: string[];
  grid?: string;
  isAligned?: boolean;
  crs?: string | null;
  question?: Question;
};

type Props = {
  picked: Entry[];
  found: ReturnType<typeof useFetched<Layers>>;
  /** Null until the user has answered. */
  classes: string[] | null;
  isAsked: boolean;
  onDrop: (entry: Entry) => void;
  onClasses: (classes: string[] | null) => void;
};

export function LayersStep({ picked, found, classes, isAsked, onDrop, onClasses }: Props) {
  if (!picked.length)
    return <p className="quiet">Click the rasters to predict from, such as terrain, climate or images.</p>;
  const { names, doubtful = [], grid, isAligned } = found.data ?? {};
  const chosen = classes?.filter((name) => doubtful.includes(name));
  const isNone = chosen?.length === 0;

  function toggle(name: string) {
    const next = chosen?.includes(name) ? chosen.filter((each) => each !== name) : [...(chosen ?? []), name];
    onClasses(next.length ? next : null);
  }

  return (
    <>
      <div className="chips">
        {picked.map((entry) => (
          <button
            type="button"
            key={entry.path}
            aria-label={`Leave out ${entry.name}`}
            onClick={() => onDrop(entry)}
          >
            {entry.name} ×
          </button>
        ))}
      </div>
      {found.error && <p className="problem">{found.error.message}</p>}
      {found.loading && !names && <progress />}
      {names && (
        <p className="quiet facts">
          <span className="names" title={names.join(", ")}>
            Predictors: {names.join(", ")}
          </span>
          {isAligned ? "They will be aligned to" : "The map will have"} {grid}.
        </p>
      )}
      {doubtful.length > 0 && (
        <div className={`field ${isAsked ? "asked" : ""}`}>
          <small>These layers hold whole numbers. Which of them are codes of classes?</small>
          <div className="chips">
            {doubtful.map((name) => (
              <button
                type="button"
                key={name}
                aria-pressed={!!chosen?.includes(name)}
                onClick={() => toggle(name)}
              >
                {name}
              </button>
            ))}
            <button type="button" aria-pressed={isNone} onClick={() => onClasses(isNone ? null : [])}>
              (none)
            </button>
          </div>
        </div>
      )}
    </>
  );
}
