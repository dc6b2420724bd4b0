// Draws an estimate and its confidence interval on an axis centred on zero.

import type { Estimate } from "@proto/result_pb";
import type { Tone } from "../ui/badge";

const [WIDTH, HEIGHT, MARGIN] = [200, 18, 6];

interface Props {
  estimate: Estimate;
  /** The value at the axis's right end. A negative value reverses the axis. */
  axisLimit: number;
  tone: Tone;
}

/** The dot is hollow if there is no interval. An end beyond the axis is drawn as an arrow. */
export function IntervalBar({ estimate: { value, low, high }, axisLimit, tone }: Props) {
  const middle = HEIGHT / 2;
  const x = (at: number) =>
    WIDTH / 2 + Math.max(-1, Math.min(1, at / axisLimit)) * (WIDTH / 2 - MARGIN);
  const end = (at: number) =>
    Math.abs(at) > Math.abs(axisLimit)
      ? `M${x(at)},${middle - 4}l${5 * Math.sign(at / axisLimit)},4L${x(at)},${middle + 4}`
      : `M${x(at)},${middle - 4}v8`;
  const known = low !== undefined && high !== undefined;
  return (
    <svg class={`interval ${tone}`} viewBox={`0 0 ${WIDTH} ${HEIGHT}`} aria-hidden="true">
      <path class="zero" d={`M${WIDTH / 2},-6v${HEIGHT + 12}`} />
      {known && <path d={`M${x(low)},${middle}H${x(high)}${end(low)}${end(high)}`} />}
      <circle class={known ? undefined : "hollow"} cx={x(value)} cy={middle} r="3" />
    </svg>
  );
}
