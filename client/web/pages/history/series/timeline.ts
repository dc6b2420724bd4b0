// Arranges a GetPoints answer for drawing. A timeline has one track for each series, and a commit's
// position is its index in `ids`.

import type { FailedPoint, GetPointsResponse, Line } from "@proto/dashboard_pb";
import { type Metric, metricNamed } from "../../../lib/metrics";
import { nameSeries } from "../../../lib/series";

export type Column = (number | null)[];
/** Two commit positions, the earlier first. */
export type Span = [number, number];

export interface Track {
  /** The index among all tracks, hidden ones included. It sets the track's number and colour. */
  index: number;
  id: string;
  label: string;
  line: Line;
  values: Column;
  /** Empty if no point has an interval. */
  lows: Column;
  highs: Column;
  jobs: (string | null)[];
  failures: Map<number, FailedPoint>;
}

export interface Timeline {
  metric: Metric;
  ids: string[];
  /** The commit times, in milliseconds since 1970. */
  times: number[];
  subjects: string[];
  positions: Map<string, number>;
  tracks: Track[];
  /** The traits that all the tracks share, as a label. */
  shared: string;
}

export function timelineOf({ metric, commits, lines }: GetPointsResponse): Timeline {
  const { ids = [], times = [], subjects = [] } = commits ?? {};
  const { shared, labels } = nameSeries(lines.map((line) => line.series));
  const tracks = lines.map((line, index): Track => {
    const spread = <T>(sparse: T[]) => {
      const column = new Array<T | null>(ids.length).fill(null);
      line.commits.forEach((position, at) => (column[position] = sparse[at] ?? null));
      return column;
    };
    return {
      index,
      id: line.series?.id.toString() ?? "",
      label: labels[index] ?? "",
      line,
      values: spread(line.values),
      lows: line.lows.length > 0 ? spread(line.lows) : [],
      highs: line.highs.length > 0 ? spread(line.highs) : [],
      jobs: spread(line.jobIds),
      failures: new Map(line.failures.map((failure) => [failure.commit, failure])),
    };
  });
  return {
    metric: metricNamed(metric),
    ids,
    times: times.map((time) => Number(time) / 1000),
    subjects,
    positions: new Map(ids.map((id, position) => [id, position])),
    tracks,
    shared,
  };
}

/** Returns the span between two commits, given by id or prefix, if the timeline has both. */
export function spanOf(timeline: Timeline, first?: string, second?: string): Span | undefined {
  if (!first || !second) return undefined;
  const position = (id: string) =>
    timeline.positions.get(id) ?? timeline.ids.findIndex((fullId) => fullId.startsWith(id));
  const [a, b] = [position(first), position(second)];
  return a < 0 || b < 0 || a === b ? undefined : [Math.min(a, b), Math.max(a, b)];
}

/** Returns the confidence interval at a position, or {} if none was measured. */
export function intervalAt(track: Track, position: number): { low?: number; high?: number } {
  const [low, high] = [track.lows[position] ?? undefined, track.highs[position] ?? undefined];
  return low === high ? {} : { low, high };
}

export function jobAt(track: Track, position: number): string {
  return track.jobs[position] || track.failures.get(position)?.jobId || "";
}

/** Narrows a span to the first and last commits at which the track has a result. */
export function measuredWithin(track: Track, [from, to]: Span): Span | undefined {
  const ran = (position: number) => track.values[position] !== null || track.failures.has(position);
  while (from < to && !ran(from)) from++;
  while (from < to && !ran(to)) to--;
  return from < to ? [from, to] : undefined;
}
