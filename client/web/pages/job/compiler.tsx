import type { CompilerEvents, Result } from "@proto/result_pb";
import { phrase, seconds, share } from "../../lib/format";
import { Facts, Section } from "../../ui/section";

const PHASES = ["dynamo", "aot_autograd", "inductor", "code_generation"];

/** An absent list could not be read, which is not the same as none. */
function Events({ list, count }: { list: CompilerEvents | undefined; count?: number }) {
  const events = list?.events ?? [];
  const total = count ?? (list && events.reduce((sum, event) => sum + Math.max(1, event.count), 0));
  if (events.length === 0) {
    return <>{total === undefined ? <span class="muted">not recorded</span> : total || "none"}</>;
  }
  return (
    <>
      {total}
      <ul class="events">
        {events.map(({ reason, file, line, code, count: times }, index) => (
          <li key={index}>
            {times > 1 && `${times}× `}
            {reason}
            {file && (
              <code>
                {file}:{line}: {code}
              </code>
            )}
          </li>
        ))}
      </ul>
    </>
  );
}

export function CompilerSection({ result }: { result: Result }) {
  const { diagnostics, coverage } = result;
  const phases = PHASES.map((name) => {
    const spent = diagnostics?.phaseSeconds[name];
    return spent !== undefined && `${name} ${seconds(spent)}`;
  });
  const partitions = diagnostics?.cudagraphPartitions;
  return (
    <Section title="Compiler">
      <div class="body">
        <Facts
          facts={[
            ["graphs", result.graphs],
            ["graph breaks", <Events list={diagnostics?.graphBreaks} count={result.graphBreaks} />],
            ["recompiles", <Events list={diagnostics?.recompiles} count={result.recompiles} />],
            ["CUDA-graph skips", <Events list={diagnostics?.cudagraphSkips} />],
            ["CUDA-graph partitions", !!partitions?.events.length && <Events list={partitions} />],
            ["time by phase", phrase(...phases)],
            [
              "coverage",
              coverage &&
                `${share(coverage.operatorShare)} of operators, ${share(coverage.timeShare)} of time`,
            ],
          ]}
        />
      </div>
    </Section>
  );
}
