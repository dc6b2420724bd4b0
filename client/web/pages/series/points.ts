import { DashboardService, type GetPointsResponse } from "@proto/dashboard_pb";
import { CATCH_UP_DELAY_MS } from "../../api/alerts";
import { call } from "../../api/http";
import { pause, type Query, useLoad } from "../../api/query";
import { askOfTrunk } from "../../api/trunk";
import type { Params } from "../../lib/route";
import { type Filter, filterOf } from "../../lib/series";
import { rangeOf } from "../../ui/time_range";

const { getPoints, listAlerts } = DashboardService.method;

async function fetchPoints(params: Params, signal: AbortSignal): Promise<GetPointsResponse> {
  const { project, metric, focus = "" } = params;
  const ask = (series: Filter, seriesIds: bigint[] = []) =>
    call(getPoints, { series, seriesIds, metric, ...rangeOf(params) }, signal);
  const points = await askOfTrunk(params, ask, ({ lines }) => lines.length > 0, signal);
  // The series that a link is about must not be among those that are left out.
  const hasFocus = points.lines.some(({ series }) => series?.id.toString() === focus);
  if (!points.moreSeries || hasFocus || !/^\d{1,18}$/.test(focus)) return points;
  return { ...(await ask({ project }, [BigInt(focus)])), moreSeries: true };
}

/** Gives the points at once, and again if steps have yet to be looked for. */
export function usePoints(params: Params): Query<GetPointsResponse> {
  const { branch, metric, since, until, focus } = params;
  const key = JSON.stringify([filterOf(params), branch, metric, since, until, focus]);
  return useLoad<GetPointsResponse>(key, async (show, signal) => {
    const points = await fetchPoints(params, signal);
    show(points);
    if (points.unexaminedSeries === 0) return;
    const catchUp = { series: filterOf(params), catchUp: true, limit: 1 };
    do await pause(CATCH_UP_DELAY_MS, signal);
    while ((await call(listAlerts, catchUp, signal)).unexaminedSeries > 0);
    show(await fetchPoints(params, signal));
  });
}
