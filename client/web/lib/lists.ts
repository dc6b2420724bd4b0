export function distinct<T>(items: Iterable<T>): T[] {
  return [...new Set(items)];
}

/** The groups, none of them empty, in the order in which their keys first appear. */
export function groupBy<T>(items: Iterable<T>, key: (item: T) => string): [T, ...T[]][] {
  return [...Map.groupBy(items, key).values()] as [T, ...T[]][];
}

/** The least and the greatest. Unlike Math.min, it takes a list of any length. */
export function extent(values: Iterable<number | null | undefined>): [number, number] {
  let [least, greatest] = [Infinity, -Infinity];
  for (const value of values) {
    if (typeof value !== "number") continue;
    if (value < least) least = value;
    if (value > greatest) greatest = value;
  }
  return [least, greatest];
}

export function quantile(sorted: number[], share: number): number {
  const place = (sorted.length - 1) * share;
  const below = sorted[Math.floor(place)] ?? NaN;
  const above = sorted[Math.ceil(place)] ?? NaN;
  return below + (above - below) * (place % 1);
}

export const naturalOrder = new Intl.Collator("en", { numeric: true }).compare;
