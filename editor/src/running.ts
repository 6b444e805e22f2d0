/** Starting runs, and keeping up with them and with the files on disk. */

import { get, post } from "./api";
import { current, inTurn, refresh } from "./document";
import { outputAt } from "./ports";
import { complain, IDLE, partById, type State, state, update, useEditor } from "./store";
import type { End, Part, PartStatus, Status } from "./types";

/** The server answers sooner if the run ends. */
const POLL_SECONDS = 0.12;
const WATCH_MS = 1000;

/** The graph whose run is being followed. A run of another graph goes on unseen. */
let followed: { path: string } | null = null;

function ask(path: string, wait = 0) {
  return get<Status>("status", { path, wait, stamp: state().stamp });
}

async function follow(path: string, first: Status) {
  const mine = { path };
  const isCurrent = () => followed === mine && state().path === path;
  followed = mine;
  try {
    let status = first;
    while (status.state === "running" && isCurrent()) {
      update({ status });
      status = await ask(path, POLL_SECONDS);
    }
    if (isCurrent()) await refresh();
    if (isCurrent()) finish(status);
  } catch (error) {
    if (isCurrent()) update({ status: IDLE });
    complain(error);
  }
  if (followed === mine) followed = null;
}

/** A run ends by showing its summary and its main map, unless the user is looking at a map of that run. */
function finish(status: Status) {
  update(({ runs }) => ({ status, runs: runs + 1 }));
  if (status.state === "failed") complain(status.message);
  if (status.isLook || status.state === "cancelled") return;
  const { preview } = state();
  const main = status.summary?.main;
  const isKept = preview && isReady(preview) && isComputedMap(preview) && !status.summary?.target;
  update({ isSummaryShown: true, ...(main && !isKept && partById(main.id) ? { preview: main } : {}) });
}

function isComputedMap(end: End) {
  const kind = partById(end.id)?.section === "nodes" && outputAt(end)?.kind;
  return kind === "map" || kind === "stack";
}

export function isReady({ id, port }: End) {
  const part = partById(id);
  return !!part && !!statusOf(part, state())?.ready?.includes(port);
}

/** Takes in what has happened elsewhere: in another tab, a text editor, or the project's folders. */
async function catchUp() {
  const { path, isOffline } = state();
  if (!path || followed?.path === path) return;
  const before = state().status;
  const status = await ask(path).catch(() => null); // A banner says so if the server is away.
  if (!status || state().path !== path || followed?.path === path || state().status !== before) return;
  if (status.state === "running") return void follow(path, status);
  if (before === IDLE || JSON.stringify(status) !== JSON.stringify(before)) update({ status });
  if (status.isOutdated || isOffline) await refresh();
}

export function watch() {
  async function poll() {
    if (!document.hidden) await catchUp();
    setTimeout(poll, WATCH_MS);
  }
  addEventListener("focus", () => state().isOffline || refresh());
  // A graph that has just been opened need not wait for the next poll.
  useEditor.subscribe((now, before) => now.status === IDLE && now.stamp !== before.stamp && catchUp());
  poll();
}

/** Runs up to a part, and one of its outputs; or else what the outputs need, and writes them. */
export function run(target?: End) {
  refresh();
  return inTurn(async () => {
    const { path } = state();
    const status = await post<Status>("run", { ...current(), target: target?.id, output: target?.port });
    update({ status: { ...status, state: "running" } });
    follow(path ?? "", status);
  });
}

/** The run that is being followed tells how it ended. */
export function cancel() {
  post("cancel", { path: state().path }).catch(complain);
}

export function look(end: End) {
  update({ preview: end });
  if (!isReady(end) && state().status.state !== "running") run(end);
}

export function statusOf(part: Part, { status }: State): PartStatus | undefined {
  return status.parts[part.key ?? ""];
}

export function stateOf(part: Part, now: State): string {
  if (part.problems.length) return "problem";
  return statusOf(part, now)?.state ?? now.stored[part.key ?? ""] ?? "stale";
}
