// Jobs and findings in words.

import { type Finding, FindingClass, GateOutcome } from "@proto/gate_pb";
import type { Job, JobSpec, SideSpec } from "@proto/job_pb";
import { ErrorKind, JobStatus, type Result } from "@proto/result_pb";
import type { Tone } from "../ui/badge";
import { shortCommit, words } from "./format";

export function isUnfinished(job: Job | undefined): boolean {
  return job?.status === JobStatus.QUEUED || job?.status === JobStatus.RUNNING;
}

export function statusTone(status: JobStatus): Tone {
  if (status === JobStatus.OK) return "good";
  if (status === JobStatus.FAILED) return "bad";
  return status === JobStatus.RUNNING ? "busy" : "quiet";
}

export function errorWords(kind: ErrorKind | undefined): string {
  return kind === ErrorKind.ACCURACY ? "wrong answer" : words(ErrorKind[kind ?? 0]);
}

/** Nothing if all of the candidate was compiled, or if it has no compiler. */
export function fallbackWords(result: Result | undefined): string {
  if (result?.fallback) return "ran as eager";
  return result?.warnings.some(({ kind }) => kind === "partly_compiled") ? "partly compiled" : "";
}

export function backendOf(side: SideSpec | undefined): string {
  return side?.backend?.name || side?.backend?.backend || "";
}

/** Names what a job compares, with the sides' builds if they differ. */
export function sidesOf({ candidate, baseline }: JobSpec): string {
  const buildOf = (side: SideSpec | undefined) =>
    side?.commit ? `at ${shortCommit(side.commit)}` : `in ${side?.environment ?? ""}`;
  const differ = buildOf(candidate) !== buildOf(baseline);
  return [candidate, baseline]
    .map((side) => (differ ? `${backendOf(side)} ${buildOf(side)}` : backendOf(side)))
    .join(" against ");
}

export function classWords(finding: Finding): string {
  const name = words(FindingClass[finding.findingClass]);
  return finding.ignoredBy ? `${name}, ignored` : finding.advisory ? `${name}, advisory` : name;
}

export function outcomeTone(outcome: GateOutcome): Tone {
  if (outcome === GateOutcome.BLOCKED) return "bad";
  return outcome === GateOutcome.INCOMPLETE ? "warn" : "quiet";
}
