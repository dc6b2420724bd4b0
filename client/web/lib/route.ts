// Reads and writes the URL, "#/PAGE/ID?NAME=VALUE". The URL alone decides what a page shows.

import { Store, useStore } from "./store";

export type Params = Record<string, string | undefined>;

export interface Route {
  page: string;
  id: string;
  params: Params;
}

function decode(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

function parse(hash: string): Route {
  const [, page = "", id = "", query = ""] = /^#?\/?([^/?]*)\/?([^?]*)\??(.*)$/.exec(hash) ?? [];
  return { page, id: decode(id), params: Object.fromEntries(new URLSearchParams(query)) };
}

function format({ page, id, params }: Route): string {
  const query = new URLSearchParams();
  for (const [name, value] of Object.entries(params)) if (value) query.set(name, value);
  // Chat programs take an asterisk for emphasis.
  const search = query.toString().replaceAll("%2F", "/").replaceAll("*", "%2A");
  return `#/${page}${id && `/${encodeURIComponent(id)}`}${search && `?${search}`}`;
}

const route = new Store(parse(location.hash));
addEventListener("hashchange", () => route.set(parse(location.hash)));

export function useRoute(): Route {
  return useStore(route);
}

export function useProject(): string {
  return useRoute().params.project ?? "";
}

/** Returns the URL of a page, in the current project unless `params` names another project. */
export function href(page: string, params: Params = {}, id = ""): string {
  const { project = route.value.params.project, ...rest } = params;
  return format({ page, id, params: { project: project === "default" ? "" : project, ...rest } });
}

export function go(address: string): void {
  location.hash = address;
  // Update the route now: hashchange fires later, and the next change must build on this route.
  route.set(parse(location.hash));
}

function withParams(params: Params): string {
  return format({ ...route.value, params: { ...route.value.params, ...params } });
}

/** Changes the URL's parameters and adds a history entry, so that Back undoes the change. */
export function pushParams(params: Params): void {
  go(withParams(params));
}

/** Changes the URL's parameters without a history entry, for typing and zooming. */
export function replaceParams(params: Params): void {
  const address = withParams(params);
  route.set(parse(address));
  try {
    history.replaceState(null, "", address);
  } catch {
    // Safari allows only a few changes a second. The next change brings the URL up to date.
  }
}
