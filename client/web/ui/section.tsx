import type { ComponentChildren } from "preact";
import { useEffect, useId } from "preact/hooks";

interface Heading {
  title: string;
  detail?: ComponentChildren;
  actions?: ComponentChildren;
  children?: ComponentChildren;
}

/** A page's heading, which also names the browser's tab. Its children follow the title. */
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

/** Labels and values. Those without a value are left out. */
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
