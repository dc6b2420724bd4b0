// Naming series, and the addresses that lead to them.

import type { Series } from "@proto/history_pb";
import { phrase } from "./format";
import { distinct } from "./lists";
import { methodOf } from "./method";
import { href, type Params } from "./route";

export const FILTER_KEYS = [
  "branch",
  "suite",
  "model",
  "backend",
  "dtype",
  "mode",
  "device",
] as const;

export type FilterKey = (typeof FILTER_KEYS)[number];
export type Filter = Partial<Record<FilterKey | "project", string>>;

/** In a URL, for a page that would otherwise show the trunk. No branch can have this name. */
export const ALL_BRANCHES = "*";

export function filterOf(params: Params): Filter {
  const filter = Object.fromEntries(["project", ...FILTER_KEYS].map((key) => [key, params[key]]));
  return params.branch === ALL_BRANCHES ? { ...filter, branch: undefined } : filter;
}

export function deviceOf(series: Series | undefined): string {
  return `${series?.deviceName || series?.device || ""} ${series?.partition ?? ""}`.trim();
}

/** Nothing for eager, which goes without saying. */
export function baselineOf(series: Series | undefined): string {
  return series?.baseline === "eager" ? "" : (series?.baseline ?? "");
}

/** The filter for a series and those that differ from it in their backend. */
export function siblingsOf(series: Series | undefined): Filter {
  const { branch, model, dtype, mode } = series ?? {};
  return { branch, model, dtype, mode, device: series?.deviceName || series?.device };
}

export function seriesHref(series: Series | undefined, params: Params = {}): string {
  return href("series", { ...siblingsOf(series), focus: series?.id.toString(), ...params });
}

function traitsOf(series: Series | undefined): string[] {
  if (!series) return [];
  return [
    series.model,
    series.backend,
    series.dtype,
    series.mode,
    deviceOf(series),
    series.batchSize ? `batch ${series.batchSize}` : "",
    series.shape,
    series.threads ? `threads ${series.threads}` : "",
    series.environment === "default" ? "" : series.environment,
    series.branch,
    methodOf(series),
    baselineOf(series) && `against ${series.baseline}`,
  ];
}

/** What some series have in common, and what tells each from the others. */
export function nameSeries(all: (Series | undefined)[]): { shared: string; labels: string[] } {
  const traits = all.map(traitsOf);
  const varies = (index: number) => distinct(traits.map((one) => one[index])).length > 1;
  const [MODEL, BACKEND] = [0, 1];
  const shared = traits[0]?.filter((_, index) => index > BACKEND && !varies(index)) ?? [];
  const labels = traits.map(
    (one) => phrase(...one.filter((_, index) => index === BACKEND || varies(index))) || one[MODEL],
  );
  return { shared: phrase(...shared), labels: labels.map((label) => label ?? "") };
}
