/** Five decimals place a longitude to the metre, and any number up to here may be one. */
const MOST_DEGREES = 360;
/** A number of up to so many digits was probably typed, so it is shown as it is. */
const TYPED_DIGITS = 10;
const LONGEST_WHOLE = 2 ** 53;

const magnitude = (value: number) => Math.floor(Math.log10(Math.abs(value)));

/** With at least `digits`, all digits before the point, and enough to show a difference of `step`. */
export function rounded(value: number, digits: number, step = Infinity): string {
  if (!value) return "0";
  const isHuge = Math.abs(value) >= LONGEST_WHOLE;
  const last = Math.min(isHuge ? Infinity : 0, step > 0 ? magnitude(step) : Infinity);
  const kept = Number(value.toPrecision(Math.min(17, Math.max(digits, magnitude(value) + 1 - last))));
  return isHuge || Math.abs(kept) < 1e-4 ? kept.toExponential() : `${kept}`;
}

/** A value of the user's data. It has no commas, as it may be a year or an id. */
export function figure(value: unknown, step = Infinity): string {
  if (value === null || value === undefined) return "–";
  if (typeof value !== "number") return `${value}`;
  if (Number(value.toPrecision(TYPED_DIGITS)) === value) return rounded(value, TYPED_DIGITS);
  const usual = Math.abs(value) >= LONGEST_WHOLE ? Infinity : Math.abs(value) > MOST_DEGREES ? 0.01 : 1e-5;
  return rounded(value, 4, Math.min(usual, step || Infinity));
}

/** A difference that matters among these values: a hundredth of their range. */
export function stepAmong(values: unknown[]): number {
  const numbers = values.filter((value) => typeof value === "number");
  return Math.abs(Math.max(...numbers) / 100 - Math.min(...numbers) / 100) || Infinity;
}

/** The ends of a range, which look different however narrow it is. */
export function ends(range: [number, number]): string[] {
  return range.map((end) => (range[0] === range[1] ? figure(end) : rounded(end, 3, stepAmong(range))));
}

export function count(value: number): string {
  return value.toLocaleString("en");
}

export function counted(value: number, noun: string): string {
  return `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
}

/** The path of a graph from what the user typed. It stays empty if nothing was. */
export function asGraphPath(typed: string): string {
  const path = typed.trim().replaceAll("\\", "/");
  return !path || /\.ya?ml$/i.test(path) ? path : `${path}.yaml`;
}

export function duration(seconds: number): string {
  if (seconds < 1) return `${Math.max(1, Math.round(seconds * 1000))} ms`;
  return seconds < 120 ? `${seconds.toFixed(1)} s` : `${Math.round(seconds / 60)} min`;
}

export function bytes(count: number): string {
  const power = Math.min(4, Math.floor(Math.log10(count || 1) / 3));
  return `${(count / 1000 ** power).toFixed(power ? 1 : 0)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

export function firstParagraph(text = ""): string {
  return (text.split("\n\n")[0] ?? "").replace(/\s+/g, " ");
}
