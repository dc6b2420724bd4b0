// The building blocks of a page: its heading, its sections and lists of facts.

import type { ComponentChildren } from "preact";
import { useEffect, useId } from "preact/hooks";

interface Heading {
  title: string;
  detail?: ComponentChildren;
  actions?: ComponentChildren;
  children?: ComponentChildren;
}

/** Shows a page's heading and sets the browser tab's title. Children appear after the title. */
export function PageHeading({ title, detail, actions, children }: Heading) {
  useEffect(() => {
    document.title = `${title} · tandem`;
  }, [title]);
  return (
    <div class="page-heading">
      <div>
        <div class="row">
          <h1>{title}</h1>
          {children}
        </div>
        {detail && <p class="muted">{detail}</p>}
      </div>
      {actions && <div class="row">{actions}</div>}
    </div>
  );
}

export function Section(props: Heading & { note?: ComponentChildren }) {
  const id = useId();
  return (
    <section aria-labelledby={id}>
      <div class="section-heading">
        <h2 id={id}>{props.title}</h2>
        <span class="muted detail">{props.detail}</span>
        {props.actions && <div class="row">{props.actions}</div>}
      </div>
      {props.children}
      {props.note && <p class="note">{props.note}</p>}
    </section>
  );
}

/** Lists labels with their values, and leaves out a label that has no value. */
export function Facts({ facts }: { facts: [string, ComponentChildren][] }) {
  const known = facts.filter(([, value]) => value || value === 0);
  if (known.length === 0) return null;
  return (
    <dl class="facts">
      {known.map(([label, value]) => (
        <div key={label}>
          <dt>{label}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}
