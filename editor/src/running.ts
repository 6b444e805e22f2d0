import { get, post } from "./api";
import { current, inTurn, refresh } from "./document";
import { sourcesOf } from "./ports";
import { complain, partById, type State, state, update } from "./store";
import type { End, Part, PartStatus, Status } from "./types";

/** The server answers sooner if the run ends. */
const POLL_SECONDS = 0.12;
const SAVING = "/";

/** What an output would hold if it were written now. */
function content(output: Part): string {
  const source = sourcesOf(output, "from")[0];
  return JSON.stringify([source && partById(source.id)?.key, source?.port, output.settings]);
}

export async function follow(first: Status, writing: Record<string, string> = {}) {
  let status = first;
  update({ status });
  try {
    while (status.state === "running") {
      status = await get<Status>("status", { wait: POLL_SECONDS });
      update({ status });
    }
  } catch (error) {
    update({ status: { ...status, state: "idle", parts: {} } });
    return complain(error);
  }
  if (status.state === "failed") complain(status.message);
  await refresh();
  update(({ runs, written }) => ({
    runs: runs + 1,
    written: status.state === "done" ? { ...written, ...writing } : written,
  }));
}

/** Runs up to a part, and one of its outputs; or everything, and writes the outputs. */
export function run(target?: End) {
  refresh();
  return inTurn(async () => {
    const outputs = target ? [] : state().view.parts.filter((part) => part.section === "outputs");
    const status = await post<Status>("run", { ...current(), target: target?.id, output: target?.port });
    follow(status, Object.fromEntries(outputs.map((output) => [output.id, content(output)])));
  });
}

export function cancel() {
  post<Status>("cancel").then((status) => update({ status }), complain);
}

export function look(end: End) {
  update({ preview: end });
  const isReady = statusOf(partById(end.id) as Part, state())?.ready?.includes(end.port);
  if (!isReady && state().status.state !== "running") run(end);
}

export function statusOf(part: Part, { status }: State): PartStatus | undefined {
  return status.parts[part.section === "outputs" ? SAVING : (part.key ?? "")];
}

export function stateOf(part: Part, now: State): string {
  if (part.problems.length) return "problem";
  const found = statusOf(part, now)?.state;
  if (part.section !== "outputs" || found) return found ?? "stale";
  return now.written[part.id] === content(part) ? "saved" : "stale";
}
