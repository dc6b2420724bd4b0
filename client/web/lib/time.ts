// Formats times, given as milliseconds since 1970. UTC is used so that all readers see the same.

import { type Timestamp, timestampMs } from "@bufbuild/protobuf/wkt";

export const DAY_MS = 86_400_000;

/** Converts a Timestamp, or microseconds since 1970, to milliseconds. */
export function millis(time: Timestamp | bigint | undefined): number | undefined {
  if (!time) return undefined;
  return typeof time === "bigint" ? Number(time / 1000n) : timestampMs(time);
}

export function toMicros(ms: number): bigint {
  return BigInt(Math.round(ms)) * 1000n;
}

export function iso(ms: number | undefined): string | undefined {
  const date = new Date(ms ?? NaN);
  return Number.isNaN(date.getTime()) ? undefined : date.toISOString();
}

export function day(ms: number | undefined): string {
  return iso(ms)?.slice(0, 10) ?? "";
}

export function dayAndTime(ms: number | undefined): string {
  return iso(ms)?.replace(/T(\d\d:\d\d).*/, " $1 UTC") ?? "";
}

export function duration(ms: number): string {
  const seconds = Math.abs(ms) / 1000;
  if (seconds < 90) return `${Math.round(seconds)} s`;
  if (seconds < 90 * 60) return `${Math.round(seconds / 60)} min`;
  if (seconds < 48 * 3600) return `${Math.round(seconds / 3600)} h`;
  return `${Math.round(seconds / 86_400)} days`;
}

export function relative(ms: number): string {
  const age = Date.now() - ms;
  if (Math.abs(age) > 60 * DAY_MS) return day(ms);
  if (Math.abs(age) < 5000) return "just now";
  return age > 0 ? `${duration(age)} ago` : `in ${duration(age)}`;
}
