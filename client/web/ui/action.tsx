// Buttons that change something, and the message that says what came of it.

import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { ApiError } from "../api/http";
import { reloadAll } from "../api/query";
import { useSession } from "../api/session";
import { Store, useStore } from "../lib/store";
import { Banner, type Tone } from "./badge";
import { sentence } from "./loaded";

const outcome = new Store<{ tone: Tone; text: ComponentChildren } | undefined>(undefined);

export function clearOutcome(): void {
  outcome.set(undefined);
}

export function reportFailure(error: unknown): void {
  outcome.set({ tone: "bad", text: sentence(ApiError.from(error).message) });
}

export function Outcome() {
  const shown = useStore(outcome);
  return (
    <div class="outcome" role="status">
      {shown && (
        <Banner tone={shown.tone}>
          {shown.text} <button onClick={clearOutcome}>Dismiss</button>
        </Banner>
      )}
    </div>
  );
}

interface Props {
  /** Does it, and says what was done. */
  run: () => Promise<ComponentChildren>;
  /** Default: submitter. */
  needs?: "admin";
  /** Asked first. */
  question?: string;
  /** Tells it from the same button in other rows. */
  label?: string;
  children: ComponentChildren;
}

export function Action({ run, needs, question, label, children }: Props) {
  const role = useSession().server?.role;
  const [busy, setBusy] = useState(false);
  const allowed = role === "admin" || (role === "submitter" && !needs);
  const act = async () => {
    if (busy || (question && !confirm(question))) return;
    setBusy(true);
    try {
      const text = await run();
      outcome.set(text ? { tone: "good", text } : undefined);
      reloadAll();
    } catch (error) {
      reportFailure(error);
    }
    setBusy(false);
  };
  return (
    <button
      disabled={!allowed}
      title={allowed ? undefined : `Needs a token with the role ${needs ?? "submitter"}`}
      aria-label={label}
      aria-disabled={busy}
      onClick={() => void act()}
    >
      {children}
    </button>
  );
}
