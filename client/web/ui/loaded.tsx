import type { ComponentChildren } from "preact";
import type { ApiError } from "../api/http";
import { type Query, reloadAll } from "../api/query";
import { Banner } from "./badge";

const ADVICE: Record<string, string> = {
  unavailable: "Check that it is running. This page keeps trying.",
  resource_exhausted: "The coordinator is busy. This page keeps trying.",
  not_found: "Check the name in the address, and the project.",
  invalid_argument: "Change what was asked for, or clear the filters.",
  permission_denied: "Sign in with a token that has the role for it.",
  unauthenticated: "Sign in with a token.",
};

export function sentence(text: string): string {
  return text
    .replace(/^[a-z]+ /, (word) => word.charAt(0).toUpperCase() + word.slice(1))
    .replace(/([^.])$/, "$1.");
}

function Problem({ error }: { error: ApiError }) {
  return (
    <div role="alert">
      <Banner tone="bad">
        <strong>{sentence(error.message)}</strong>{" "}
        {ADVICE[error.code] ?? "If it happens again, look at the coordinator's log."}{" "}
        <button onClick={reloadAll}>Try again</button>
      </Banner>
    </div>
  );
}

interface Props<T> {
  query: Query<T>;
  /** Completes "Loading ...". */
  what: string;
  children?: (data: T) => ComponentChildren;
}

export function Loaded<T>({ query: { data, error }, what, children }: Props<T>) {
  return (
    <>
      {error && <Problem error={error} />}
      {data === undefined && !error && (
        <p class="loading" role="status" aria-busy="true">
          Loading {what}… <span>If this goes on, narrow the filters or reload the page.</span>
        </p>
      )}
      {data !== undefined && children?.(data)}
    </>
  );
}
