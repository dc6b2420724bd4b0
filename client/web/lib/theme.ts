import { remembered, Store, useStore } from "./store";

export type Theme = "light" | "dark";

const system = matchMedia("(prefers-color-scheme: dark)");
const choice = remembered("theme");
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

/** Going back to the system's theme follows the system again. */
export function toggleTheme(): void {
  const dark = theme.value !== "dark";
  choice.set(dark === system.matches ? "" : dark ? "dark" : "light");
}

/** A colour of styles/theme.css, for a canvas. */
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
