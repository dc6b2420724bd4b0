// Describes the data that world.py sets up, and holds the helpers that the browser tests share.

import { readFile } from "node:fs/promises";
import * as path from "node:path";
import { test as base, expect, type Locator, type Page } from "@playwright/test";

interface World {
  url: string;
  server: string;
  /** The fake runner's folder. */
  fakes: string;
  trunk: string[];
  culprit: { id: string; subject: string };
  models: Record<"slowed" | "broken" | "flaky" | "wrong", string>;
  batches: Record<"nightly" | "red" | "markup" | "sweep" | "compiled", string>;
  markup: string;
  formula: string;
  guarded: Record<"url" | "batch" | "database" | "reader" | "submitter", string>;
}

export const world = JSON.parse(process.env.TANDEM_TEST_WORLD ?? "{}") as World;
export const BINARY = path.join(import.meta.dirname, "../../build/bin/tandem");

/** A test fails if its page throws, breaks its security policy or calls another host. */
export const test = base.extend({
  page: async ({ page }, use) => {
    const faults: string[] = [];
    page.on("pageerror", (error) => faults.push(error.stack ?? error.message));
    page.on("console", (message) => {
      if (/Content Security Policy/.test(message.text())) faults.push(message.text());
    });
    page.on("request", (request) => {
      if (!/^(http:\/\/127\.0\.0\.1:|file:|data:|blob:)/.test(request.url()))
        faults.push(request.url());
    });
    page.on("dialog", (dialog) => void dialog.accept());
    await use(page);
    expect(faults).toEqual([]);
  },
});

export async function settle(page: Page): Promise<void> {
  await expect(page.getByRole("heading", { level: 1 })).toBeVisible();
  await expect(page.locator("[aria-busy=true]")).toHaveCount(0);
}

/** Loads a page from scratch, as pasting a link would. */
export async function visit(page: Page, view: string, url = world.url): Promise<void> {
  await page.goto("about:blank");
  await page.goto(`${url}/#/${view}`);
  await settle(page);
}

export function rows(page: Page, table: string): Locator {
  return page.getByRole("table", { name: table, exact: true }).locator("tbody tr");
}

export function section(page: Page, name: string): Locator {
  return page.getByRole("region", { name, exact: true });
}

export async function downloaded(page: Page, button: Locator): Promise<string> {
  const [download] = await Promise.all([page.waitForEvent("download"), button.click()]);
  return readFile(await download.path(), "utf8");
}

export async function api<Reply>(method: string, request: object): Promise<Reply> {
  const response = await fetch(`${world.url}/api/v1/${method}`, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(request),
  });
  expect(response.status).toBe(200);
  return (await response.json()) as Reply;
}

/** Submits jobs for the fake runner, in a project whose history no other test looks at. */
export async function submit(models: string[], backends = ["inductor"]): Promise<string> {
  const spec = {
    models,
    backends: backends.map((backend) => ({ backend })),
    precision: 0.1,
    maxSeconds: 1,
  };
  const request = { project: "scratch", spec, commit: { id: "abc123" } };
  return (await api<{ batchId: string }>("ClientService/SubmitBatch", request)).batchId;
}

/** Returns a point in the series chart, `share` of the way from the first commit to the last. */
export async function pointInChart(page: Page, share: number): Promise<[number, number]> {
  const box = await page.locator(".u-over").boundingBox();
  if (!box) throw new Error("there is no chart");
  return [box.x + box.width * (0.035 + 0.93 * share), box.y + box.height * 0.2];
}
