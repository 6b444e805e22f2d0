import { useEffect, useState } from "react";
import { state, update } from "./store";

// The token leaves the address bar at once, so that it is not in a screenshot or the history.
const given = new URLSearchParams(location.search).get("token");
if (given) {
  sessionStorage.setItem("token", given);
  history.replaceState(null, "", location.pathname);
}

export type Query = Record<string, string | number | boolean | undefined>;

export class Refusal extends Error {
  constructor(
    message: string,
    readonly status: number,
  ) {
    super(message);
  }

  /** Whether the request never reached the server that it was meant for. */
  get isUnheard() {
    return this.status === 0 || this.status === 401;
  }
}

export function address(route: string, query: Query = {}): string {
  const pairs = Object.entries(query).flatMap(([key, value]) =>
    value === undefined ? [] : [[key, `${value}`]],
  );
  return `api/${route}?${new URLSearchParams(pairs)}`;
}

export async function request(url: string, init: RequestInit = {}): Promise<Response> {
  const headers = {
    authorization: `Bearer ${sessionStorage.getItem("token")}`,
    "content-type": "application/json",
  };
  const response = await fetch(url, { ...init, headers }).catch(() => {
    if (!init.signal?.aborted) update({ isOffline: true });
    throw new Refusal("The server does not answer, so that was not done.", 0);
  });
  const isOffline = response.status === 401; // Another server has taken the port.
  if (state().isOffline !== isOffline) update({ isOffline });
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({}));
  throw new Refusal(
    typeof detail === "string" ? detail : "The server failed. The terminal says why.",
    response.status,
  );
}

export async function get<T>(route: string, query?: Query): Promise<T> {
  return (await request(address(route, query))).json();
}

export async function post<T>(route: string, body: object = {}): Promise<T> {
  return (await request(address(route), { method: "POST", body: JSON.stringify(body) })).json();
}

export function dataUrl(blob: Blob): Promise<string> {
  return new Promise((resolve) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result as string);
    reader.readAsDataURL(blob);
  });
}

type Fetched<T> = { data?: T; error?: Refusal; url?: string };

/** The answer at `url`: JSON, or a picture as a data URL. The last one stays until the next is there. */
export function useFetched<T>(url: string | null): Fetched<T> & { loading: boolean } {
  const [fetched, setFetched] = useState<Fetched<T>>({});
  useEffect(() => {
    if (!url) return;
    const stop = new AbortController();
    request(url, { signal: stop.signal })
      .then(async (r) => (r.headers.get("content-type") === "image/png" ? dataUrl(await r.blob()) : r.json()))
      .then(
        (data) => stop.signal.aborted || setFetched({ data, url }),
        (error) => stop.signal.aborted || setFetched({ error, url }),
      );
    return () => stop.abort();
  }, [url]);
  return url ? { ...fetched, loading: fetched.url !== url } : { loading: false };
}
