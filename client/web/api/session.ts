// What every page may need to know: who is asking, and what the project has.

import { ClientService, type GetServerInfoResponse } from "@proto/client_pb";
import { DashboardService, type GetFacetsResponse } from "@proto/dashboard_pb";
import { createContext } from "preact";
import { useContext } from "preact/hooks";
import { href } from "../lib/route";
import { refusal, send, token } from "./http";
import { useLoad, useQuery } from "./query";

/** A part is absent until it has been loaded. */
export interface Session {
  server?: GetServerInfoResponse;
  facets?: GetFacetsResponse;
  /** What a command needs to reach this coordinator, quoted for a shell. */
  connectionFlags?: string;
}

export const SessionContext = createContext<Session>({});

export function useLoadedSession(project: string): Session {
  const context = useLoad<{ connectionFlags?: string }>("context", async (show, signal) => {
    show((await (await send("context", undefined, signal)).json()) as object);
  });
  return {
    server: useQuery(ClientService.method.getServerInfo, {}).data,
    facets: useQuery(DashboardService.method.getFacets, { project }).data,
    connectionFlags: context.data?.connectionFlags,
  };
}

export function useSession(): Session {
  return useContext(SessionContext);
}

/** Ends a command with the flags that reach this coordinator. */
export function useConnected(): (command: string) => string {
  const { connectionFlags = "" } = useSession();
  return (command) => `${command} ${connectionFlags}`.trim();
}

/** An empty secret signs out. */
export function signIn(secret: string): void {
  token.set(secret.trim());
  refusal.set(undefined);
}

/** Takes the token out of the link that `tandem ui` prints, and out of the address bar. */
export function signInFromLink(): void {
  if (!location.hash.startsWith("#token=")) return;
  const link = new URLSearchParams(location.hash.slice(1));
  location.replace(href("", { project: link.get("project") ?? "" }));
  signIn(link.get("token") ?? "");
}
