// The header's search box, which finds a model, commit, batch or job.

import { DashboardService } from "@proto/dashboard_pb";
import { useEffect, useRef, useState } from "preact/hooks";
import { call } from "../api/http";
import { useSession } from "../api/session";
import { go, href, useProject } from "../lib/route";

const SUGGESTIONS = 20;

/** Returns the URL for a search. Text that is no known id becomes a search of model names. */
async function destinationOf(text: string, project: string, models: string[]): Promise<string> {
  if (models.includes(text)) return href("series", { model: text });
  const { listBatches, resolveRevision } = DashboardService.method;
  const batchId = text.replace(/-\d+$/, "");
  const batch = await call(listBatches, { batchId }).catch(() => undefined);
  if (batch?.batches.length) return href(batchId === text ? "batch" : "job", {}, text);
  if (/^[0-9a-f]{6,}$/i.test(text)) {
    const found = await call(resolveRevision, { series: { project }, revision: text }).catch(
      () => undefined,
    );
    if (found) return href("compare", { head: found.commit?.id });
  }
  return href("series", { find: text });
}

export function Search() {
  const project = useProject();
  const models = useSession().facets?.models ?? [];
  const input = useRef<HTMLInputElement>(null);
  const [text, setText] = useState("");
  useEffect(() => {
    const onKey = (event: KeyboardEvent) => {
      if (event.key !== "/" || (event.target as Element).matches("input, select, textarea")) return;
      event.preventDefault();
      input.current?.focus();
    };
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  }, []);
  const wanted = text.trim();
  const submit = async () => {
    go(await destinationOf(wanted, project, models));
    setText("");
  };
  const suggestions = models.filter((model) => model.toLowerCase().includes(wanted.toLowerCase()));
  return (
    <form
      role="search"
      onSubmit={(event) => {
        event.preventDefault();
        if (wanted) void submit();
      }}
    >
      <input
        ref={input}
        type="search"
        list="models"
        aria-label="Find a model, commit, batch or job"
        aria-keyshortcuts="/"
        placeholder="Model, commit, batch or job   /"
        value={text}
        onInput={(event) => setText(event.currentTarget.value)}
      />
      <datalist id="models">
        {suggestions.slice(0, SUGGESTIONS).map((model) => (
          <option key={model} value={model} />
        ))}
      </datalist>
    </form>
  );
}
