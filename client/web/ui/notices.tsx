// Banners that several pages show: open incidents, and a change of timing method.

import type { Series } from "@proto/history_pb";
import type { Incident } from "@proto/notice_pb";
import { methodChanged } from "../lib/method";
import { dayAndTime, millis } from "../lib/time";
import { Banner } from "./badge";

export function Incidents({ incidents }: { incidents: Incident[] | undefined }) {
  return (
    <>
      {incidents?.map(({ id, title, link, openedBy, openTime }) => (
        <Banner key={id.toString()} tone="warn">
          <strong>Incident: {title}</strong>{" "}
          {/^https?:\/\//i.test(link) && (
            <a href={link} rel="noreferrer">
              More
            </a>
          )}{" "}
          <span class="muted">
            opened by {openedBy}, {dayAndTime(millis(openTime))}
          </span>
        </Banner>
      ))}
    </>
  );
}

export function MethodChange({ series }: { series: (Series | undefined)[] }) {
  if (!methodChanged(series)) return null;
  return (
    <Banner tone="quiet">
      <strong>The timing method changed in tandem 0.5.</strong> Older results are shown separately,
      and are not comparable with newer ones.
    </Banner>
  );
}
