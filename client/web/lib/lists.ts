// Helpers for grouping, sorting and summarizing lists.

export function distinct<T>(items: Iterable<T>): T[] {
  return [...new Set(items)];
}

/** Returns non-empty groups, in the order in which their keys first appear. */
export function groupBy<T>(items: Iterable<T>, key: (item: T) => string): [T, ...T[]][] {
  return [...Map.groupBy(items, key).values()] as [T, ...T[]][];
}

/** Returns the minimum and maximum. Math.min(...values) would overflow the stack on a long list. */
export function extent(values: Iterable<number | null | undefined>): [number, number] {
  let [min, max] = [Infinity, -Infinity];
  for (const value of values) {
    if (typeof value !== "number") continue;
    if (value < min) min = value;
    if (value > max) max = value;
  }
  return [min, max];
}

export function quantile(sorted: number[], share: number): number {
  const position = (sorted.length - 1) * share;
  const below = sorted[Math.floor(position)] ?? NaN;
  const above = sorted[Math.ceil(position)] ?? NaN;
  return below + (above - below) * (position % 1);
}

export const naturalOrder = new Intl.Collator("en", { numeric: true }).compare;
