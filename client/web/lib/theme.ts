// Applies the light or dark theme: the user's choice, or else the system's.

import { persistentStore, Store, useStore } from "./store";

export type Theme = "light" | "dark";

const system = matchMedia("(prefers-color-scheme: dark)");
const choice = persistentStore("theme");
const theme = new Store<Theme>("light");

function apply(): void {
  const dark = choice.value ? choice.value === "dark" : system.matches;
  document.documentElement.dataset.theme = dark ? "dark" : "light";
  theme.set(dark ? "dark" : "light");
}

apply();
choice.subscribe(apply);
system.addEventListener("change", apply);

export function useTheme(): Theme {
  return useStore(theme);
}

/** Switches the theme. Switching to the system's theme clears the saved choice. */
export function toggleTheme(): void {
  const dark = theme.value !== "dark";
  choice.set(dark === system.matches ? "" : dark ? "dark" : "light");
}

/** Resolves a colour variable of styles/theme.css, because a canvas cannot read variables. */
export function colour(name: string): string {
  const probe = document.body.appendChild(document.createElement("span"));
  probe.style.color = `var(--${name})`;
  const { color } = getComputedStyle(probe);
  probe.remove();
  return color;
}

export function translucent(rgb: string, alpha: number): string {
  return rgb.replace("rgb(", "rgba(").replace(")", `, ${alpha})`);
}
