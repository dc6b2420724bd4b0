import type { LaunchOptions } from "@playwright/test";

/** The system's Chromium, kept from calling home. */
export const launchOptions: LaunchOptions = {
  executablePath: process.env.TANDEM_CHROMIUM,
  args: ["--disable-gpu", "--disable-quic", "--disable-background-networking"],
};
