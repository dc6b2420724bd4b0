import { useLayoutEffect, useState } from "preact/hooks";

/** A value that lives outside the components, which are drawn again when it changes. */
export class Store<T> {
  private readonly listeners = new Set<(value: T) => void>();

  constructor(private current: T) {}

  get value(): T {
    return this.current;
  }

  set(value: T): void {
    this.current = value;
    for (const listener of this.listeners) listener(value);
  }

  subscribe(listener: (value: T) => void): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }
}

export function useStore<T>(store: Store<T>): T {
  const [, setSeen] = useState(store.value);
  useLayoutEffect(() => {
    setSeen(store.value);
    return store.subscribe(setSeen);
  }, [store]);
  return store.value;
}

/** A store that outlasts the page, where the browser lets it. */
export function remembered(key: string): Store<string> {
  const name = `tandem.${key}`;
  const store = new Store("");
  try {
    store.set(localStorage.getItem(name) ?? "");
    store.subscribe((value) => {
      if (value) localStorage.setItem(name, value);
      else localStorage.removeItem(name);
    });
  } catch {
    // A sandboxed page, as CI systems serve reports, has no storage.
  }
  return store;
}
