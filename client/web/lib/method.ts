// How a result was measured, as in core/method.h.

import type { Series } from "@proto/history_pb";
import type { JobSpec } from "@proto/job_pb";
import type { Result } from "@proto/result_pb";

interface Method {
  revision: number;
  tuning: boolean;
  fallbackRandom: boolean;
}

const NAME = /^turns(?:_v(\d+))?(_tuned|_untuned)?(_.*?)??(_fallback_random)?$/;

/** Undefined unless the series is one of tandem's own timings. */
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

/** Nothing for tandem's default method, which goes without saying. */
export function methodOf(series: Series | undefined): string {
  const method = parse(series);
  if (!method) return series?.method ?? "";
  return [...labelsOf(method), method.settings].filter(Boolean).join(", ");
}

/** As `methodOf`, for a job's result. */
export function methodOfJob(spec: JobSpec | undefined, result: Result | undefined): string {
  const timing = result?.cases.find((one) => one.timing)?.timing ?? result?.timing;
  return labelsOf({
    // A job that was not timed needs no label for it.
    revision: timing?.method ?? NaN,
    tuning: !!spec?.tuning,
    fallbackRandom: result?.conditions.fallback_random === "true",
  }).join(", ");
}

export function methodChanged(all: (Series | undefined)[]): boolean {
  return new Set(all.flatMap((series) => parse(series)?.revision ?? [])).size > 1;
}

/** Whether a worker of this release uses an outdated method, and so gets no job. */
export function isOutdated(version: string | undefined): boolean {
  return /^0\.[0-4]\./.test(version ?? "");
}
