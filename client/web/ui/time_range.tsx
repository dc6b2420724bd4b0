// Chooses the range of dates that a page shows.

import { type Params, pushParams, useRoute } from "../lib/route";
import { day, DAY_MS, toMicros } from "../lib/time";

const PRESET_DAYS = [7, 30, 90, 365];

/** Converts the URL's first and last day to the API's range, whose end is exclusive. */
export function rangeOf(params: Params): { since?: bigint; until?: bigint } {
  const micros = (text: string | undefined, offset: number) => {
    const ms = Date.parse(text ?? "");
    return Number.isNaN(ms) ? undefined : toMicros(ms + offset);
  };
  return { since: micros(params.since, 0), until: micros(params.until, DAY_MS) };
}

/**
 * A preset such as "last 7 days" writes a fixed date to the URL, so that a link keeps its start.
 */
export function TimeRange() {
  const { since = "", until = "" } = useRoute().params;
  const presets = PRESET_DAYS.map((days) => ({ days, start: day(Date.now() - days * DAY_MS) }));
  const isPreset = !until && (!since || presets.some(({ start }) => start === since));
  const dateField = (name: string, value: string) => (
    <label class="field">
      <span>{name}</span>
      <input
        type="date"
        value={value}
        onChange={(event) => pushParams({ [name]: event.currentTarget.value })}
      />
    </label>
  );
  const choose = (value: string) =>
    pushParams(value === "dates" ? { until: day(Date.now()) } : { since: value, until: "" });
  return (
    <>
      <label class="field">
        <span>time</span>
        <select
          value={isPreset ? since : "dates"}
          onChange={(event) => choose(event.currentTarget.value)}
        >
          <option value="">all</option>
          {presets.map(({ days, start }) => (
            <option key={days} value={start}>
              last {days} days
            </option>
          ))}
          <option value="dates">between dates</option>
        </select>
      </label>
      {!isPreset && dateField("since", since)}
      {!isPreset && dateField("until", until)}
    </>
  );
}
