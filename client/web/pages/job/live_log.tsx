import { ClientService } from "@proto/client_pb";
import { JobStatus } from "@proto/result_pb";
import { call } from "../../api/http";
import { pause, useLoad } from "../../api/query";
import { Loaded } from "../../ui/loaded";
import { Log } from "./log";

const POLL_MS = 700;

export function LiveLog({ jobId, attempt }: { jobId: string; attempt: number }) {
  const name = `${jobId}-attempt-${attempt}`;
  const log = useLoad<{ text: string; live: boolean }>(name, async (show, signal) => {
    // A piece may end within a character.
    const decoder = new TextDecoder();
    for (let text = "", offset = 0n; ;) {
      const { data, job } = await call(
        ClientService.method.readLog,
        { jobId, attempt, offset },
        signal,
      );
      text += decoder.decode(data, { stream: true });
      offset += BigInt(data.length);
      const live = job?.status === JobStatus.RUNNING && job.attempts === attempt;
      show({ text, live });
      if (data.length > 0) continue;
      if (!live) return;
      await pause(POLL_MS, signal);
    }
  });
  return (
    <Loaded query={log} what="the log">
      {(data) => <Log name={name} {...data} />}
    </Loaded>
  );
}
