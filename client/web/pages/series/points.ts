import { DashboardService, type GetPointsResponse } from "@proto/dashboard_pb";
import { CATCH_UP_DELAY_MS } from "../../api/alerts";
import { call } from "../../api/http";
import { pause, type Query, useLoad } from "../../api/query";
import { distinct } from "../../lib/lists";
import type { Params } from "../../lib/route";
import { type Filter, filterOf } from "../../lib/series";
import { rangeOf } from "../../ui/time_range";

// No branch can have this name.
export const ALL_BRANCHES = "*";

const { getFacets, getPoints, listAlerts } = DashboardService.method;

function seriesOf(params: Params): Filter {
  return { ...filterOf(params), branch: params.branch === ALL_BRANCHES ? "" : params.branch };
}

async function fetchPoints(params: Params, signal: AbortSignal): Promise<GetPointsResponse> {
  const { project, metric, focus = "" } = params;
  const ask = (series: Filter, seriesIds: bigint[] = []) =>
    call(getPoints, { series, seriesIds, metric, ...rangeOf(params) }, signal);
  let points = await ask(seriesOf(params));
  const branches = distinct(points.lines.map(({ series }) => series?.branch));
  if (!params.branch && (branches.length > 1 || points.moreSeries)) {
    const { trunk } = await call(getFacets, { project }, signal);
    const onTrunk = await ask({ ...seriesOf(params), branch: trunk });
    if (onTrunk.lines.length > 0) points = onTrunk;
  }
  // The series that a link is about must not be among those that are left out.
  const hasFocus = points.lines.some(({ series }) => series?.id.toString() === focus);
  if (!points.moreSeries || hasFocus || !/^\d{1,18}$/.test(focus)) return points;
  return { ...(await ask({ project }, [BigInt(focus)])), moreSeries: true };
}

/** Gives the points at once, and again if steps have yet to be looked for. */
export function usePoints(params: Params): Query<GetPointsResponse> {
  const { metric, since, until, focus } = params;
  const key = JSON.stringify([filterOf(params), metric, since, until, focus]);
  return useLoad<GetPointsResponse>(key, async (show, signal) => {
    const points = await fetchPoints(params, signal);
    show(points);
    if (points.unexaminedSeries === 0) return;
    const catchUp = { series: seriesOf(params), catchUp: true, limit: 1 };
    do await pause(CATCH_UP_DELAY_MS, signal);
    while ((await call(listAlerts, catchUp, signal)).unexaminedSeries > 0);
    show(await fetchPoints(params, signal));
  });
}
