import { useEffect, useLayoutEffect, useMemo, useRef } from "preact/hooks";
import { Key, Plot } from "../../charts/plot";
import { ABSENT, counted, interval, shortCommit } from "../../lib/format";
import { errorWords } from "../../lib/jobs";
import { go, href, replaceParams, useRoute } from "../../lib/route";
import { siblingsOf } from "../../lib/series";
import { type Store, useStore } from "../../lib/store";
import { dayAndTime } from "../../lib/time";
import { Badge } from "../../ui/badge";
import { conditionWords } from "../../ui/changes";
import { Bisect } from "../../ui/job_actions";
import { Sha } from "../../ui/links";
import { marksOf } from "./marks";
import { dataOf, optionsOf } from "./plot_options";
import {
  intervalAt,
  jobAt,
  measuredWithin,
  type Span,
  spanOf,
  type Timeline,
  type Track,
} from "./timeline";
import { Viewport, ZOOM_STEP } from "./viewport";

interface Props {
  timeline: Timeline;
  /** The tracks that are not hidden, the one in focus first. */
  shown: Track[];
}

function Reading({ timeline, track, place }: { timeline: Timeline; track: Track; place: number }) {
  const { format } = timeline.metric;
  const [value, failure] = [track.values[place] ?? undefined, track.failures.get(place)];
  const changed = track.line.environmentChanges.find(({ commit }) => commit === place);
  return (
    <span class="reading">
      <span class="figure">
        {value === undefined ? !failure && ABSENT : format(value, 1)}{" "}
        <small>{interval(intervalAt(track, place), (end) => format(end, 1))}</small>
      </span>{" "}
      {failure && <Badge tone="bad">{errorWords(failure.kind) || "failed"}</Badge>}{" "}
      <span class="muted">{changed?.conditions.map(conditionWords).join("; ")}</span>
    </span>
  );
}

/** The legend, with each track's value at the commit that is pointed at, or else at the last. */
function Readout({ timeline, shown, cursor }: Props & { cursor: Store<number | undefined> }) {
  const { ids, subjects, times, tracks } = timeline;
  const place = Math.min(useStore(cursor) ?? Infinity, ids.length - 1);
  const toggle = (toggled: Track) => {
    const hidden = tracks.filter((track) => shown.includes(track) === (track === toggled));
    replaceParams({ hide: hidden.map((track) => track.id).join(".") });
  };
  return (
    <div class="readout" aria-live="polite">
      <p>
        <Sha id={ids[place] ?? ""} /> <span class="muted">{dayAndTime(times[place])}</span>{" "}
        {subjects[place]}
      </p>
      <ul>
        {tracks.map((track) => (
          <li key={track.id}>
            <label>
              <input
                type="checkbox"
                checked={shown.includes(track)}
                onChange={() => toggle(track)}
              />
              <Key index={track.index}>{track.label}</Key>
            </label>
            <Reading timeline={timeline} track={track} place={place} />
          </li>
        ))}
      </ul>
    </div>
  );
}

function Selection({ timeline, shown, span, onZoom }: Props & { span: Span; onZoom: () => void }) {
  const { params } = useRoute();
  const ends = (of: Span) => of.map((place) => timeline.ids[place] ?? "");
  const [base = "", head = ""] = ends(span);
  const { model, dtype, mode, device } = params;
  return (
    <div class="row selection" role="group" aria-label="Selected commits">
      <span>
        <Sha id={base} /> to <Sha id={head} />, {counted(span[1] - span[0], "commit")} on
      </span>
      <button onClick={onZoom}>Zoom to these</button>
      <a class="button" href={href("compare", { base, head, model, dtype, mode, device })}>
        Compare
      </a>
      {shown.map((track) => {
        const measured = measuredWithin(track, span);
        if (!measured || !track.line.jobIds.some(Boolean)) return null;
        const [good, bad] = ends(measured);
        return (
          <Bisect
            key={track.id}
            request={{ source: { case: "seriesId", value: BigInt(track.id) }, good, bad }}
          >
            Bisect {shown.length > 1 && track.label}
          </Bisect>
        );
      })}
      <button onClick={() => replaceParams({ base: "", head: "" })}>Clear</button>
    </div>
  );
}

export function SeriesChart({ timeline, shown }: Props) {
  const { ids, metric } = timeline;
  const { from, to, base, head } = useRoute().params;
  const selection = spanOf(timeline, base, head);
  const drawnSelection = useRef(selection);
  drawnSelection.current = selection;
  const data = useMemo(() => dataOf(timeline, shown), [timeline, shown]);
  const viewport = useMemo(() => new Viewport(ids.length - 1), [ids.length]);
  const named = (span: Span | undefined) => span?.map((place) => ids[place]) ?? [];
  viewport.listener = {
    onZoom: (span) => replaceParams({ from: named(span)[0], to: named(span)[1] }),
    onSelect: (span) => replaceParams({ base: named(span)[0], head: named(span)[1] }),
    onOpen: (track, place) => {
      const job = jobAt(track, place);
      // An imported result has no job, so it leads to what its commit did.
      go(
        job
          ? href("job", {}, job)
          : href("compare", { ...siblingsOf(track.line.series), head: ids[place] }),
      );
    },
  };
  useLayoutEffect(() => viewport.show(spanOf(timeline, from, to)), [viewport, from, to]);
  useEffect(() => viewport.redraw(), [base, head]);
  useLayoutEffect(() => () => viewport.stop(), [viewport]);
  const options = () => {
    const drawMarks = marksOf(timeline, shown);
    return optionsOf(timeline, shown, (plot) => drawMarks(plot, drawnSelection.current));
  };
  const span = `from ${shortCommit(ids[0] ?? "")} to ${shortCommit(ids.at(-1) ?? "")}`;
  return (
    <div class="card">
      <div class="row chart-tools">
        {selection ? (
          <Selection
            timeline={timeline}
            shown={shown}
            span={selection}
            onZoom={() => viewport.moveTo(selection)}
          />
        ) : (
          <span class="muted">Click a point for its job. Drag to zoom, compare or bisect.</span>
        )}
        <span class="row">
          <button aria-label="Zoom in" onClick={() => viewport.zoom(ZOOM_STEP)}>
            +
          </button>
          <button aria-label="Zoom out" onClick={() => viewport.zoom(1 / ZOOM_STEP)}>
            −
          </button>
          <button onClick={() => viewport.moveTo()}>All commits</button>
        </span>
      </div>
      <div
        tabIndex={0}
        role="application"
        aria-label="Chart"
        aria-describedby="chart-keys"
        onKeyDown={(event) => {
          if (viewport.press(event)) event.preventDefault();
        }}
      >
        <Plot
          tall
          label={`${metric.title} over ${counted(ids.length, "commit")}, ${span}`}
          data={data}
          options={options}
          onMade={(plot) => viewport.attach(plot, shown)}
        />
      </div>
      <Readout timeline={timeline} shown={shown} cursor={viewport.cursor} />
      <p class="note" id="chart-keys">
        Band: 95% interval; where points crowd, their mean and reach. ▲▼ step, ◆ change of
        environment, × failure. Ctrl and the wheel zoom, Shift and the wheel pan. Keys: arrows move,
        with Shift select; Enter opens; + − 0 zoom.
      </p>
    </div>
  );
}
