import { DashboardService } from "@proto/dashboard_pb";
import type { Params } from "../lib/route";
import { type Filter, filterOf } from "../lib/series";
import { call } from "./http";

/** Empty if it is not known. */
export async function trunkOf(project: string | undefined, signal: AbortSignal): Promise<string> {
  return (await call(DashboardService.method.getFacets, { project }, signal)).trunk;
}

/** Unless the URL names a branch: asks of the trunk or, if that has nothing, of every branch. */
export async function askOfTrunk<T>(
  params: Params,
  ask: (series: Filter) => Promise<T>,
  hasAny: (answer: T) => boolean,
  signal: AbortSignal,
): Promise<T> {
  const series = filterOf(params);
  const trunk = params.branch ? "" : await trunkOf(params.project, signal);
  const onTrunk = trunk ? await ask({ ...series, branch: trunk }) : undefined;
  return onTrunk !== undefined && hasAny(onTrunk) ? onTrunk : ask(series);
}
