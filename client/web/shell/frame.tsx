// The header and main area around every page, in the dashboard and in the HTML report.

import type { ComponentChildren } from "preact";
import { useErrorBoundary, useLayoutEffect, useRef } from "preact/hooks";
import { href, useRoute } from "../lib/route";
import { toggleTheme, useTheme } from "../lib/theme";
import { Banner } from "../ui/badge";

function ErrorBoundary({ children }: { children: ComponentChildren }) {
  const [error] = useErrorBoundary(reportError) as [unknown, unknown];
  if (!(error instanceof Error)) return <>{children}</>;
  return (
    <Banner tone="bad">
      <strong>This page could not be drawn: {error.message}.</strong> Check the address, or report
      this as a bug in tandem.
    </Banner>
  );
}

export function Frame({ bar, children }: { bar?: ComponentChildren; children: ComponentChildren }) {
  const { page, id, params } = useRoute();
  const theme = useTheme();
  const main = useRef<HTMLElement>(null);
  const view = `${page}/${id}/${page === "series" ? (params.model ?? "") : ""}`;
  const lastView = useRef(view);
  useLayoutEffect(() => {
    if (lastView.current === view) return;
    lastView.current = view;
    // Move the focus and the scroll position to the top, as loading a new page would.
    main.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [view]);
  return (
    <>
      <header>
        <button class="skip" onClick={() => main.current?.focus()}>
          Skip to the page
        </button>
        <a class="brand" href={href("")}>
          tandem
        </a>
        {bar}
        <button
          class="theme"
          onClick={toggleTheme}
          aria-label={`Switch to the ${theme === "dark" ? "light" : "dark"} theme`}
        >
          <svg viewBox="0 0 16 16" aria-hidden="true">
            <circle cx="8" cy="8" r="6" fill="none" stroke="currentColor" stroke-width="1.5" />
            <path d="M8 2a6 6 0 0 1 0 12z" fill="currentColor" />
          </svg>
        </button>
      </header>
      <main ref={main} tabIndex={-1}>
        <ErrorBoundary key={view}>{children}</ErrorBoundary>
      </main>
    </>
  );
}
