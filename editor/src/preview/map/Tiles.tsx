import L from "leaflet";
import { useEffect, useState } from "react";
import { address, dataUrl, type Query, request } from "../../api";
import { counted } from "../../format";
import type { Grid } from "../values";
import { boundsOf, TILE, ZOOMS } from "./view";

/** Lets only so many requests run at once. */
class Lane {
  private readonly waiting: (() => void)[] = [];

  constructor(private free: number) {}

  async run<T>(work: () => Promise<T>): Promise<T> {
    if (this.free-- <= 0) await new Promise<void>((go) => this.waiting.push(go));
    return work().finally(() => {
      this.free++;
      this.waiting.shift()?.();
    });
  }
}

// A browser opens six connections to a server. Slow tiles must leave one for a click or an edit.
const overlays = new Lane(1);
const KINDS = {
  base: { route: "preview/base/tile", lane: new Lane(2), doing: "Loading the base map" },
  cells: { route: "preview/tile", lane: new Lane(2), doing: "Computing" },
  shapes: { route: "preview/shapes/tile", lane: overlays, doing: "Drawing shapes" },
  records: { route: "preview/records/tile", lane: overlays, doing: "Drawing records" },
};
type Kind = keyof typeof KINDS;
type Progress = { pending: number; fault?: string };

class Layer extends L.GridLayer {
  private readonly pending = new Map<HTMLElement, AbortController>();
  private readonly faults = new Map<HTMLElement, string>();

  constructor(
    private readonly kind: Kind,
    private readonly url: string,
    private readonly onProgress: (progress: Progress) => void,
    options: L.GridLayerOptions,
  ) {
    const zIndex = Object.keys(KINDS).indexOf(kind);
    super({
      ...ZOOMS,
      className: `${kind}-tiles`,
      zIndex,
      updateWhenZooming: false,
      keepBuffer: 1,
      ...options,
    });
    this.on("tileunload", ({ tile }) => {
      this.pending.get(tile)?.abort();
      this.pending.delete(tile);
      this.faults.delete(tile);
      this.report();
    });
  }

  private report() {
    this.onProgress({ pending: this.pending.size, fault: this.faults.values().next().value });
  }

  createTile({ x, y, z }: L.Coords, done: L.DoneCallback) {
    const tile = Object.assign(new Image(), { alt: "" });
    const stop = new AbortController();
    const finish = (error?: Error) => {
      if (!this.pending.delete(tile)) return;
      if (error) this.faults.set(tile, error.message);
      tile.ariaBusy = null;
      this.report();
      done(error, tile);
    };
    tile.ariaBusy = "true";
    tile.onload = () => finish();
    this.pending.set(tile, stop);
    this.report();
    KINDS[this.kind].lane
      .run(async () => (await request(`${this.url}&z=${z}&x=${x}&y=${y}`, { signal: stop.signal })).blob())
      .then(async (picture) => {
        tile.src = await dataUrl(picture);
      }, finish);
    return tile;
  }
}

type Props = { map: L.Map; grid: Grid; kind: Kind; query: Query; name: string; isBounded?: boolean };

/** Puts a layer of tiles on the map, and says how many are still to come or why they failed. */
export function Tiles({ map, grid, kind, query, name, isBounded }: Props) {
  const [{ pending, fault }, setProgress] = useState<Progress>({ pending: 0 });
  const [attempt, setAttempt] = useState(0);
  const url = address(KINDS[kind].route, { ...query, attempt });
  useEffect(() => {
    const options = {
      tileSize: L.point(grid.tileWidth, TILE),
      bounds: isBounded ? boundsOf(grid) : undefined,
    };
    const layer = new Layer(kind, url, setProgress, options).addTo(map);
    return () => void layer.remove();
  }, [map, grid, kind, url, isBounded]);
  if (fault)
    return (
      <p className="problem">
        {name}: {fault}{" "}
        <button type="button" onClick={() => setAttempt(attempt + 1)}>
          Try again
        </button>
      </p>
    );
  return (
    pending > 0 && (
      <p className="busy" role="status">
        {KINDS[kind].doing}: {counted(pending, "tile")} to go
      </p>
    )
  );
}
