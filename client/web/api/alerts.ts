import { DashboardService, type ListAlertsResponse } from "@proto/dashboard_pb";
import type { AlertState } from "@proto/history_pb";
import type { Filter } from "../lib/series";
import { call } from "./http";
import { pause, type Query, useLoad } from "./query";

const REFRESH_MS = 30_000;
// Lets the page's other calls go first.
export const CATCH_UP_DELAY_MS = 300;

interface Request {
  series: Filter;
  state?: AlertState;
  onlyRegressions: boolean;
  limit: number;
}

/** Shows what is known at once, and then has the coordinator examine whatever is new. */
export function useAlerts(request: Request): Query<ListAlertsResponse> {
  return useLoad<ListAlertsResponse>(JSON.stringify(request), async (show, signal) => {
    for (let catchUp = false; ;) {
      const { listAlerts } = DashboardService.method;
      const response: ListAlertsResponse = await call(listAlerts, { ...request, catchUp }, signal);
      show(response);
      catchUp = response.unexaminedSeries > 0;
      await pause(catchUp ? CATCH_UP_DELAY_MS : REFRESH_MS, signal);
    }
  });
}
