// A GetPoints answer, arranged for drawing. A commit's place is its index in `ids`.

import type { FailedPoint, GetPointsResponse, Line } from "@proto/dashboard_pb";
import { type Metric, metricNamed } from "../../lib/metrics";
import { nameSeries } from "../../lib/series";

export type Column = (number | null)[];
/** Two places, the earlier first. */
export type Span = [number, number];

export interface Track {
  /** Its place among all tracks, shown or not, which gives its number and colour. */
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
  /** In milliseconds. */
  times: number[];
  subjects: string[];
  places: Map<string, number>;
  tracks: Track[];
  /** What the tracks have in common. */
  shared: string;
}

export function timelineOf({ metric, commits, lines }: GetPointsResponse): Timeline {
  const { ids = [], times = [], subjects = [] } = commits ?? {};
  const { shared, labels } = nameSeries(lines.map((line) => line.series));
  const tracks = lines.map((line, index): Track => {
    const spread = <T>(sparse: T[]) => {
      const column = new Array<T | null>(ids.length).fill(null);
      line.commits.forEach((place, at) => (column[place] = sparse[at] ?? null));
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
    places: new Map(ids.map((id, place) => [id, place])),
    tracks,
    shared,
  };
}

/** The places of two commits, or of their prefixes, if the timeline has both. */
export function spanOf(timeline: Timeline, first?: string, second?: string): Span | undefined {
  if (!first || !second) return undefined;
  const place = (id: string) =>
    timeline.places.get(id) ?? timeline.ids.findIndex((whole) => whole.startsWith(id));
  const [a, b] = [place(first), place(second)];
  return a < 0 || b < 0 || a === b ? undefined : [Math.min(a, b), Math.max(a, b)];
}

/** The interval at a place. Its ends are absent where none was measured. */
export function intervalAt(track: Track, place: number): { low?: number; high?: number } {
  const [low, high] = [track.lows[place] ?? undefined, track.highs[place] ?? undefined];
  return low === high ? {} : { low, high };
}

export function jobAt(track: Track, place: number): string {
  return track.jobs[place] || track.failures.get(place)?.jobId || "";
}

/** Narrows a span to the first and last place at which the track ran. */
export function measuredWithin(track: Track, [from, to]: Span): Span | undefined {
  const ran = (place: number) => track.values[place] !== null || track.failures.has(place);
  while (from < to && !ran(from)) from++;
  while (from < to && !ran(to)) to--;
  return from < to ? [from, to] : undefined;
}
