export function figure(value: unknown): string {
  if (value === null || value === undefined) return "–";
  if (typeof value !== "number") return `${value}`;
  if (value !== 0 && Math.abs(value) < 1e-4) return value.toExponential(2);
  const digits = Math.abs(value) >= 1000 ? { maximumFractionDigits: 1 } : { maximumSignificantDigits: 4 };
  return value.toLocaleString("en", { ...digits, useGrouping: Math.abs(value) >= 10_000 });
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
