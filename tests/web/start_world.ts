import { spawn } from "node:child_process";
import { once } from "node:events";
import * as path from "node:path";
import { createInterface } from "node:readline";

/** Starts world.py before the tests. Returns the function that stops it afterwards. */
export default async function startWorld(): Promise<() => Promise<void>> {
  const python = spawn("python", [path.join(import.meta.dirname, "world.py")], {
    env: { ...process.env, PYTHONPATH: path.join(import.meta.dirname, "../e2e") },
    stdio: ["pipe", "pipe", "inherit"],
  });
  const ended = once(python, "exit");
  for await (const line of createInterface(python.stdout)) {
    process.env.TANDEM_TEST_WORLD = line;
    return async () => {
      python.stdin.end();
      await ended;
    };
  }
  throw new Error("world.py failed; its traceback is above");
}
