import { ClientService } from "@proto/client_pb";
import type { Job } from "@proto/job_pb";
import { stream } from "../../api/http";
import { pause, type Query, useLoad } from "../../api/query";
import { isUnfinished } from "../../lib/jobs";
import { millis } from "../../lib/time";

const RECONNECT_MS = 500;

export interface WatchedBatch {
  jobs: Job[];
  expectedEnd?: number;
}

/** A batch's jobs, kept up to date until all have ended. */
export function useWatchedBatch(batchId: string): Query<WatchedBatch> {
  return useLoad<WatchedBatch>(batchId, async (show, signal) => {
    const jobs = new Map<string, Job>();
    for (let first = true; first || [...jobs.values()].some(isUnfinished); first = false) {
      if (!first) await pause(RECONNECT_MS, signal);
      const connection = new AbortController();
      const either = AbortSignal.any([signal, connection.signal]);
      let complete = false;
      for await (const update of stream(
        ClientService.method.watchBatch,
        { batchId, follow: true },
        either,
      )) {
        for (const job of update.jobs) jobs.set(job.id, job);
        const isNews = update.jobs.length > 0 || !complete;
        complete ||= update.complete;
        if (complete && isNews)
          show({ jobs: [...jobs.values()], expectedEnd: millis(update.expectedFinishTime) });
        // A browser has six connections to a host, which hidden tabs must not use up.
        if (complete && document.hidden) break;
      }
      connection.abort();
    }
  });
}
