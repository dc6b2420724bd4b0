// Badges and banners, coloured by tone.

import type { ComponentChildren } from "preact";

export type Tone = "good" | "bad" | "warn" | "busy" | "quiet";

// Each tone has a shape, so that colour is never the only signal.
const SHAPES: Record<Tone, string> = {
  good: "M2 6.5l2.7 2.7L10 3",
  bad: "M2.8 2.8l6.4 6.4M9.2 2.8L2.8 9.2",
  warn: "M6 2v4.6M6 9.8v.1",
  busy: "M3.5 2.5v7L9.5 6z",
  quiet: "M3 6h6",
};

export function Mark({ tone }: { tone: Tone }) {
  return (
    <svg class="mark" viewBox="0 0 12 12" aria-hidden="true">
      <path d={SHAPES[tone]} />
    </svg>
  );
}

export function Badge(props: { tone: Tone; title?: string; children: ComponentChildren }) {
  return (
    <span class={`badge ${props.tone}`} title={props.title}>
      <Mark tone={props.tone} />
      {props.children}
    </span>
  );
}

export function Banner({ tone, children }: { tone: Tone; children: ComponentChildren }) {
  return (
    <div class={`banner ${tone}`}>
      <Mark tone={tone} />
      <div>{children}</div>
    </div>
  );
}
