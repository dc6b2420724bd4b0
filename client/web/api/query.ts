// Hooks that load data while a component is mounted, and retry after transient errors.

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

/** Both fields are set after a failed refresh. Neither is set until the first answer arrives. */
export interface Query<T> {
  data?: T;
  error?: ApiError;
}

/** A loader calls `show` each time it has new data. */
export type Loader<T> = (show: (data: T) => void, signal: AbortSignal) => Promise<void>;

const generation = new Store(0);

/** Reloads every query on the page. The old data stays visible until the new data arrives. */
export function reloadAll(): void {
  generation.set(generation.value + 1);
}

/** Waits for `ms`, and then until the tab is visible. Throws if `signal` is aborted. */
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
      if (!error.isTransient) return;
    }
  }
}

/**
 * Runs `load` whenever `key` changes, so `key` must include every input of `load`. An undefined key
 * loads nothing. A new `version` reloads without clearing the old data.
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
  /** Returns the milliseconds until the next call, or false to stop refreshing. */
  refresh?: (data: T) => number | false;
  version?: unknown;
}

/** Calls an RPC and returns its answer. An undefined request makes no call. */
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
