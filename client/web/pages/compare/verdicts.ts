// What a comparison's rows mean, and their order.

import { type Comparison, Outcome } from "@proto/history_pb";
import { words } from "../../lib/format";
import type { Tone } from "../../ui/badge";

const TONES: Partial<Record<Outcome, Tone>> = {
  [Outcome.NEW_FAILURE]: "bad",
  [Outcome.SLOWER]: "bad",
  [Outcome.FASTER]: "good",
  [Outcome.FIXED]: "good",
  [Outcome.STILL_FAILING]: "warn",
  [Outcome.MISSING_IN_HEAD]: "warn",
};

export function isRealChange({ outcome }: Comparison): boolean {
  return outcome === Outcome.SLOWER || outcome === Outcome.FASTER;
}

export function isTimed(row: Comparison): boolean {
  return isRealChange(row) || row.outcome === Outcome.NO_CLEAR_CHANGE;
}

export function isFailure({ outcome }: Comparison): boolean {
  return [Outcome.NEW_FAILURE, Outcome.FIXED, Outcome.STILL_FAILING].includes(outcome);
}

function onlyBaselineMoved(row: Comparison): boolean {
  return row.baselineMoved && !isRealChange(row);
}

export function isNoise(row: Comparison): boolean {
  return !isRealChange(row) && !row.baselineMoved;
}

export function verdictOf(row: Comparison): string {
  return onlyBaselineMoved(row) ? "baseline moved" : words(Outcome[row.outcome]);
}

export function toneOf(row: Comparison): Tone {
  return onlyBaselineMoved(row) ? "warn" : (TONES[row.outcome] ?? "quiet");
}

/** Real changes, moved baselines, then noise; in each, the largest factor first. */
export function byImportance(a: Comparison, b: Comparison): number {
  const rank = (row: Comparison) => (isRealChange(row) ? 0 : row.baselineMoved ? 1 : 2);
  const size = (row: Comparison) => Math.abs(Math.log1p((row.percent?.value ?? 0) / 100));
  return rank(a) - rank(b) || size(b) - size(a);
}
