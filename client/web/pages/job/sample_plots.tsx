// Plots both sides' samples on logarithmic axes, so that equal relative noise looks equally wide.

import { useMemo } from "preact/hooks";
import uPlot from "uplot";
import { axis, labelsOf, lineColour, Plot, type PlotOptions, valueAxis } from "../../charts/plot";
import { seconds } from "../../lib/format";
import { extent } from "../../lib/lists";
import { colour, translucent } from "../../lib/theme";

const BINS = 90;
const TICKS = 6;

/** One sample of each side, in seconds. */
export interface Round {
  pair: number;
  baseline: number;
  candidate: number;
  candidateFirst?: boolean;
}

const timeOfLogarithm = (logarithm: number, extra: number) =>
  seconds(Math.exp(logarithm), 3 + extra);

/** Returns tick positions on a logarithmic axis, at times that are round numbers. */
function roundTimeTicks(_plot: uPlot, _axis: number, from: number, to: number): number[] {
  const [min, max] = [Math.exp(from), Math.exp(to)];
  const roundFrom = (start: number, count: number) =>
    Array.from({ length: count }, (_, at) => 10 ** (Math.floor(Math.log10(start)) + at)).flatMap(
      (power) => [power, 2 * power, 5 * power],
    );
  const step = roundFrom((max - min) / TICKS, 2).find((one) => one * TICKS >= max - min) ?? 0;
  const times =
    max > 5 * min
      ? roundFrom(min, 10)
      : Array.from({ length: TICKS + 1 }, (_, at) => (Math.ceil(min / step) + at) * step);
  const inRange = times.filter((time) => time >= min && time <= max);
  return inRange.filter((_, at) => at % Math.ceil(inRange.length / TICKS) === 0).map(Math.log);
}

function logRange(rounds: Round[]): [number, number] {
  const [min, max] = extent(rounds.flatMap(({ baseline, candidate }) => [baseline, candidate]));
  const margin = Math.max(0.02, 0.04 * Math.log(max / min));
  return [Math.log(min) - margin, Math.log(max) + margin];
}

function histogram(rounds: Round[]): uPlot.AlignedData {
  const [from, to] = logRange(rounds);
  const width = (to - from) / BINS;
  const counts = (side: "baseline" | "candidate", sign: number) => {
    const bins = new Array<number | null>(BINS).fill(null);
    for (const round of rounds) {
      const bin = Math.floor((Math.log(round[side]) - from) / width);
      bins[bin] = (bins[bin] ?? 0) + sign;
    }
    return bins;
  };
  const middles = Array.from({ length: BINS }, (_, bin) => from + (bin + 0.5) * width);
  return [middles, counts("candidate", 1), counts("baseline", -1)];
}

export function Distributions({ rounds }: { rounds: Round[] }) {
  const data = useMemo(() => histogram(rounds), [rounds]);
  const options = (): PlotOptions => {
    const bars = { paths: uPlot.paths.bars?.({ size: [0.9] }), points: { show: false }, width: 0 };
    return {
      padding: [10, 22, 0, 0],
      scales: {
        x: { time: false },
        y: { range: (_plot, min, max) => [1.1 * min, 1.1 * max] },
      },
      axes: [
        axis({
          splits: roundTimeTicks,
          size: 24,
          label: "time of a call",
          values: (_plot, at) => labelsOf(at, timeOfLogarithm),
        }),
        axis({
          size: 34,
          label: "samples",
          incrs: [1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 5000, 50_000],
          values: (_plot, at) => at.map((count) => String(Math.abs(count))),
        }),
      ],
      series: [{}, { ...bars, fill: lineColour(0) }, { ...bars, fill: colour("baseline") }],
    };
  };
  return (
    <Plot
      label="Histograms of the candidate's samples, above, and the baseline's, below"
      data={data}
      options={options}
    />
  );
}

function inOrder(rounds: Round[]): uPlot.AlignedData {
  const side = (name: "baseline" | "candidate") =>
    rounds.flatMap((round) => {
      const first = (name === "candidate") === !!round.candidateFirst;
      return first ? [Math.log(round[name]), null] : [null, Math.log(round[name])];
    });
  return [
    rounds.flatMap((_, index) => [index + 0.75, index + 1.25]),
    side("candidate"),
    side("baseline"),
  ];
}

export function SamplesOverTime({ rounds }: { rounds: Round[] }) {
  const data = useMemo(() => inOrder(rounds), [rounds]);
  const drawPairs = (plot: uPlot) => {
    plot.ctx.save();
    plot.ctx.fillStyle = translucent(colour("muted"), 0.5);
    rounds.forEach(({ pair }, index) => {
      if (index === 0 || pair === rounds[index - 1]?.pair) return;
      const x = Math.round(plot.valToPos(index + 0.5, "x", true));
      plot.ctx.fillRect(x, plot.bbox.top, uPlot.pxRatio, plot.bbox.height);
    });
    plot.ctx.restore();
  };
  const options = (): PlotOptions => {
    const size = rounds.length > 300 ? 3.5 : 5;
    const dots = (stroke: string, fill: string): uPlot.Series => ({
      stroke,
      paths: () => null,
      points: { show: true, size, width: 1, fill },
    });
    return {
      padding: [10, 10, 0, 0],
      scales: { x: { time: false, range: [0, rounds.length + 1] }, y: { range: logRange(rounds) } },
      axes: [
        axis({ size: 24, label: "round", grid: { show: false } }),
        { ...valueAxis(timeOfLogarithm), splits: roundTimeTicks },
      ],
      series: [{}, dots(lineColour(0), lineColour(0)), dots(colour("baseline"), colour("surface"))],
      hooks: { draw: [drawPairs] },
    };
  };
  return (
    <Plot
      label="Each side's samples, in the order in which they were taken"
      data={data}
      options={options}
    />
  );
}
