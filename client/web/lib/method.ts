// Parses and labels the name of a timing method. The C++ core writes these names.

import type { Series } from "@proto/history_pb";
import type { JobSpec } from "@proto/job_pb";
import type { Result } from "@proto/result_pb";

interface Method {
  revision: number;
  tuning: boolean;
  fallbackRandom: boolean;
}

const NAME = /^turns(?:_v(\d+))?(_tuned|_untuned)?(_.*?)??(_fallback_random)?$/;

/** Returns undefined if tandem did not time the series, as with most imported results. */
function parse(series: Series | undefined): (Method & { settings: string }) | undefined {
  const parts = NAME.exec(series?.method ?? "");
  if (!parts) return undefined;
  const [, revision, tuned, settings = "", random] = parts;
  return {
    revision: Number(revision ?? 0),
    // Tuning was the default in revision 0.
    tuning: revision ? tuned === "_tuned" : tuned !== "_untuned",
    fallbackRandom: !!random,
    settings: settings.replaceAll("_", " ").trim(),
  };
}

function labelsOf({ revision, tuning, fallbackRandom }: Method): string[] {
  return [
    revision === 0 && "tandem 0.4's method",
    tuning && "tuning: true",
    fallbackRandom && "fallback_random",
  ].filter((label) => label !== false);
}

export function isOwnTiming(series: Series | undefined): boolean {
  return parse(series) !== undefined;
}

/** Returns the label of a series' method, or "" for tandem's default method. */
export function methodOf(series: Series | undefined): string {
  const method = parse(series);
  if (!method) return series?.method ?? "";
  return [...labelsOf(method), method.settings].filter(Boolean).join(", ");
}

/** Returns the same label as `methodOf`, for a job's result. */
export function methodOfJob(spec: JobSpec | undefined, result: Result | undefined): string {
  const timing = result?.cases.find((one) => one.timing)?.timing ?? result?.timing;
  return labelsOf({
    // NaN gives a job that was not timed no label for the revision.
    revision: timing?.method ?? NaN,
    tuning: !!spec?.tuning,
    fallbackRandom: result?.conditions.fallback_random === "true",
  }).join(", ");
}

export function methodChanged(all: (Series | undefined)[]): boolean {
  return new Set(all.flatMap((series) => parse(series)?.revision ?? [])).size > 1;
}

/** Returns whether a worker of this version times by an outdated method, and so gets no jobs. */
export function isOutdated(version: string | undefined): boolean {
  return /^0\.[0-4]\./.test(version ?? "");
}
