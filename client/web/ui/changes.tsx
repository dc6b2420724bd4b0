// Labels for a change in a series, and for the conditions that changed with it.

import type { Change, ConditionChange } from "@proto/history_pb";
import { percent, slowdown } from "../lib/format";
import { move } from "../lib/metrics";
import { Badge, type Tone } from "./badge";

export function conditionLabel({ name, before, after }: ConditionChange): string {
  return `${name} ${before.join(", ") || "none"} → ${after.join(", ") || "none"}`;
}

export function changeTone({ regression, baselineMoved }: Change): Tone {
  if (baselineMoved || regression === undefined) return "warn";
  return regression ? "bad" : "good";
}

export function changeSize(change: Change): string {
  const { metric, before, after } = change;
  if (change.percent === undefined) return move(metric, before, after);
  if (before > 0 && after > 0 && !change.baselineMoved) {
    if (metric === "latency_ms") return slowdown(change.percent);
    if (metric === "speedup") return slowdown(100 * (before / after - 1));
  }
  return percent(change.percent);
}

export function changeLabel({ regression, baselineMoved }: Change): string {
  if (baselineMoved) return "baseline moved";
  return regression === undefined ? "changed" : regression ? "regression" : "improvement";
}

export function ChangeBadge({ change }: { change: Change }) {
  return <Badge tone={changeTone(change)}>{changeLabel(change)}</Badge>;
}
