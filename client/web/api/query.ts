// Loading for components: it starts with the view, ends with it, and retries what may pass.

import type {
  DescMessage,
  DescMethodUnary,
  MessageInitShape,
  MessageShape,
} from "@bufbuild/protobuf";
import { useLayoutEffect, useState } from "preact/hooks";
import { Store, useStore } from "../lib/store";
import { ApiError, call, encode, pathOf } from "./http";

const RETRY_MS = 3000;

/** Both are set when a refresh has failed, and neither while the first answer is on its way. */
export interface Query<T> {
  data?: T;
  error?: ApiError;
}

/** Calls `show` as often as it has something new. */
export type Loader<T> = (show: (data: T) => void, signal: AbortSignal) => Promise<void>;

const generation = new Store(0);

/** Loads everything on the page again, keeping what is shown until then. */
export function reloadAll(): void {
  generation.set(generation.value + 1);
}

/** Waits so long, and then until the tab is visible. Throws once `signal` is aborted. */
export async function pause(ms: number, signal: AbortSignal): Promise<void> {
  await new Promise((resolve) => setTimeout(resolve, ms));
  while (document.hidden && !signal.aborted) {
    await new Promise((resolve) => {
      document.addEventListener("visibilitychange", resolve, { once: true });
    });
  }
  signal.throwIfAborted();
}

async function keepLoading<T>(
  load: Loader<T>,
  signal: AbortSignal,
  update: (change: Query<T>) => void,
): Promise<void> {
  const report = (change: Query<T>) => {
    if (!signal.aborted) update(change);
  };
  for (let wait = 0; !signal.aborted; wait = RETRY_MS) {
    try {
      if (wait) await pause(wait, signal);
      await load((data) => report({ data, error: undefined }), signal);
      return;
    } catch (thrown) {
      const error = ApiError.from(thrown);
      report({ error });
      if (!error.mayPass) return;
    }
  }
}

/**
 * `key` must name all that `load` depends on; without one, nothing is loaded. A new `version` loads
 * the same thing again.
 */
export function useLoad<T>(key: string | undefined, load: Loader<T>, version?: unknown): Query<T> {
  const [state, setState] = useState<Query<T> & { key?: string }>({});
  useLayoutEffect(() => {
    if (key === undefined) return undefined;
    const controller = new AbortController();
    void keepLoading(load, controller.signal, (change) =>
      setState((old) => ({ ...(old.key === key && old), ...change, key })),
    );
    return () => controller.abort();
  }, [key, version, useStore(generation)]);
  return state.key === key ? state : {};
}

interface Options<T> {
  /** How many milliseconds to wait before asking again, if at all. */
  refresh?: (data: T) => number | false;
  version?: unknown;
}

export function useQuery<I extends DescMessage, O extends DescMessage>(
  method: DescMethodUnary<I, O>,
  request: MessageInitShape<I> | undefined,
  { refresh, version }: Options<MessageShape<O>> = {},
): Query<MessageShape<O>> {
  const load: Loader<MessageShape<O>> = async (show, signal) => {
    while (request) {
      const data = await call(method, request, signal);
      show(data);
      const wait = refresh?.(data);
      if (!wait) return;
      await pause(wait, signal);
    }
  };
  return useLoad(request && pathOf(method) + encode(method.input, request), load, version);
}
