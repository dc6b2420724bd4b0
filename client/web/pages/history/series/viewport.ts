// Handles zooming, panning and selecting in a timeline's plot, by mouse and by keyboard.

import type uPlot from "uplot";
import { Store } from "../../../lib/store";
import { FAILURE_LANE } from "./marks";
import type { Span, Track } from "./timeline";

const MIN_COMMITS = 4;
const SETTLE_MS = 200;
const CLICK_SLOP_PX = 5;
export const ZOOM_STEP = 2;

export interface Listener {
  /** Called when zooming has stopped. An undefined span means the whole timeline. */
  onZoom: (span: Span | undefined) => void;
  onSelect: (span: Span | undefined) => void;
  onOpen: (track: Track, position: number) => void;
}

export class Viewport {
  /** The position of the commit under the cursor. */
  readonly cursor = new Store<number | undefined>(undefined);
  listener?: Listener;
  private plot?: uPlot;
  private tracks: Track[] = [];
  private view: Span;
  private anchor?: number;
  private settling?: ReturnType<typeof setTimeout>;

  constructor(private readonly last: number) {
    this.view = [0, last];
  }

  attach(plot: uPlot, tracks: Track[]): void {
    this.plot = plot;
    this.tracks = tracks;
    this.show(this.view);
    plot.hooks.setCursor = [() => this.cursor.set(plot.cursor.idx ?? undefined)];
    plot.hooks.setSelect = [() => this.endDrag(plot)];
    let pressedAt = 0;
    plot.over.addEventListener("mousedown", (event) => (pressedAt = event.clientX));
    plot.over.addEventListener("click", (event) => {
      if (Math.abs(event.clientX - pressedAt) < CLICK_SLOP_PX) this.click(plot, event);
    });
    plot.over.addEventListener("wheel", (event) => this.wheel(plot, event), { passive: false });
  }

  /** Cancels a pending call of `onZoom`. */
  stop(): void {
    clearTimeout(this.settling);
  }

  redraw(): void {
    this.plot?.redraw(false);
  }

  show([from, to]: Span = [0, this.last]): void {
    const width = Math.min(this.last, Math.max(MIN_COMMITS, to - from));
    const start = Math.max(0, Math.min(this.last - width, (from + to - width) / 2));
    this.view = [start, start + width];
    const margin = Math.max(0.4, width / 200);
    this.plot?.setScale("x", { min: start - margin, max: start + width + margin });
  }

  moveTo(span?: Span): void {
    this.show(span);
    this.stop();
    this.settling = setTimeout(() => {
      const [from, to] = [Math.round(this.view[0]), Math.round(this.view[1])];
      this.listener?.onZoom(from === 0 && to === this.last ? undefined : [from, to]);
    }, SETTLE_MS);
  }

  zoom(factor: number, around = (this.view[0] + this.view[1]) / 2): void {
    const [from, to] = this.view;
    this.moveTo([around - (around - from) / factor, around + (to - around) / factor]);
  }

  /** Handles a key press. Returns whether the chart uses the key. */
  press(event: KeyboardEvent): boolean {
    if (event.ctrlKey || event.metaKey || event.altKey) return false;
    const [from, to] = this.view;
    const position = this.cursor.value ?? Math.round(to);
    const page = Math.ceil((to - from) / 10);
    const moves: Record<string, number | undefined> = {
      ArrowLeft: -1,
      ArrowRight: 1,
      PageUp: -page,
      PageDown: page,
      Home: -Infinity,
      End: Infinity,
    };
    const actions: Record<string, (() => void) | undefined> = {
      "+": () => this.zoom(ZOOM_STEP, position),
      "=": () => this.zoom(ZOOM_STEP, position),
      "-": () => this.zoom(1 / ZOOM_STEP, position),
      "0": () => this.moveTo(),
      Escape: () => this.listener?.onSelect(undefined),
      Enter: () => this.open(this.tracks, position),
    };
    const [step, action] = [moves[event.key], actions[event.key]];
    if (step === undefined && !action) return false;
    action?.();
    const next = this.clamped(position + (step ?? 0));
    if (step !== undefined) this.extend(position, next, event.shiftKey);
    this.pointAt(next);
    return true;
  }

  private clamped(position: number): number {
    return Math.max(0, Math.min(this.last, Math.round(position)));
  }

  private extend(from: number, to: number, selecting: boolean): void {
    this.anchor = selecting ? (this.anchor ?? from) : undefined;
    if (this.anchor !== undefined) this.select(this.anchor, to);
  }

  private select(a: number, b: number): void {
    this.listener?.onSelect(a === b ? undefined : [Math.min(a, b), Math.max(a, b)]);
  }

  private pointAt(position: number): void {
    const [from, to] = this.view;
    const shift = Math.min(0, position - from) + Math.max(0, position - to);
    if (shift !== 0) this.moveTo([from + shift, to + shift]);
    // uPlot applies a new scale in a microtask, so move the cursor after that.
    queueMicrotask(() => this.plot?.setCursor({ left: this.plot.valToPos(position, "x"), top: 0 }));
  }

  private endDrag(plot: uPlot): void {
    const { left, width } = plot.select;
    if (width < CLICK_SLOP_PX) return;
    const positionAt = (x: number) => this.clamped(plot.posToVal(x, "x"));
    this.select(positionAt(left), positionAt(left + width));
    plot.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
  }

  private wheel(plot: uPlot, event: WheelEvent): void {
    const box = plot.over.getBoundingClientRect();
    const sideways = event.shiftKey ? event.deltaX + event.deltaY : event.deltaX;
    // Browsers report a pinch as Ctrl and the wheel. The plain wheel still scrolls the page.
    if (event.ctrlKey || event.metaKey) {
      const turn = Math.max(-30, Math.min(30, event.deltaY));
      this.zoom(Math.exp(-turn / 100), plot.posToVal(event.clientX - box.left, "x"));
    } else if (event.shiftKey || Math.abs(sideways) > Math.abs(event.deltaY)) {
      const [from, to] = this.view;
      const shift = ((to - from) * sideways) / box.width;
      this.moveTo([from + shift, to + shift]);
    } else {
      return;
    }
    event.preventDefault();
  }

  private click(plot: uPlot, event: MouseEvent): void {
    const box = plot.over.getBoundingClientRect();
    const [x, y] = [event.clientX - box.left, event.clientY - box.top];
    const failures = this.tracks.flatMap((track) =>
      [...track.failures.keys()].map((position) => ({
        track,
        position,
        distance: Math.abs(plot.valToPos(position, "x") - x),
      })),
    );
    const [failure] = failures.sort((a, b) => a.distance - b.distance);
    if (failure && failure.distance <= CLICK_SLOP_PX && y > box.height - FAILURE_LANE) {
      // Drop the track's jobs, so that the failed job opens and not a repeat that passed.
      this.listener?.onOpen({ ...failure.track, jobs: [] }, failure.position);
      return;
    }
    const position = this.clamped(plot.posToVal(x, "x"));
    const distance = ({ values }: Track) => {
      const value = values[position];
      return typeof value === "number" ? Math.abs(plot.valToPos(value, "y") - y) : box.height;
    };
    this.open(
      this.tracks.toSorted((a, b) => distance(a) - distance(b)),
      position,
    );
  }

  private open(candidates: Track[], position: number): void {
    const track = candidates.find(
      (one) => one.values[position] !== null || one.failures.has(position),
    );
    if (track) this.listener?.onOpen(track, position);
  }
}
