import type { Incident } from "@proto/notice_pb";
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
