// Sums over the cells of a heat map.

import type { Heat } from "../data.ts";
import { columnAt, columnPeriod, edge, groups } from "./report.ts";
import type { Period } from "./time.ts";

export type Cell = [column: number, bucket: number, count: number];
export type Bucket = [bucket: number, count: number];

export function cellsOf(heat: Heat): Cell[] {
  return [...groups<Cell>(heat, 3)];
}

export function bucketsOf(distribution: number[]): Bucket[] {
  return [...groups<Bucket>(distribution, 2)];
}

/** The whole columns that hold both times. */
export function snap(one_ns: number, other_ns: number): Period {
  const [first, last] = [Math.min(one_ns, other_ns), Math.max(one_ns, other_ns)];
  return [columnPeriod(columnAt(first))[0], columnPeriod(columnAt(last))[1]];
}

/** The distribution of the columns that begin in a period, shortest durations first. */
export function bucketsIn(cells: Cell[], [from, to]: Period): Bucket[] {
  const counts = new Map<number, number>();
  for (const [column, bucket, count] of cells) {
    const [begin] = columnPeriod(column);
    if (begin >= from && begin < to) {
      counts.set(bucket, (counts.get(bucket) ?? 0) + count);
    }
  }
  return [...counts].sort(([a], [b]) => a - b);
}

export function total(buckets: Bucket[]): number {
  return buckets.reduce((sum, [, count]) => sum + count, 0);
}

/** The bounds of the bucket that holds a quantile. */
export function quantile(buckets: Bucket[], fraction: number): [number, number] {
  let left = Math.max(1, Math.ceil(total(buckets) * fraction));
  for (const [bucket, count] of buckets) {
    left -= count;
    if (left <= 0) return [edge(bucket), edge(bucket + 1)];
  }
  return [0, 0];
}

/** A logarithmic scale that holds some durations. */
export class LogScale {
  private readonly low: number;
  private readonly high: number;

  constructor(durations: number[]) {
    const logs = durations.map((ns) => Math.log10(Math.max(ns, 1)));
    const low = logs.reduce((a, b) => Math.min(a, b), logs[0] ?? 0);
    const high = logs.reduce((a, b) => Math.max(a, b), low);
    const padding = Math.max(0.12, (1.1 - (high - low)) / 2);
    [this.low, this.high] = [low - padding, high + padding];
  }

  /** From 0 for the shortest duration to 1 for the longest. */
  fraction(ns: number): number {
    return (Math.log10(Math.max(ns, 1)) - this.low) / (this.high - this.low);
  }

  duration(fraction: number): number {
    return 10 ** (this.low + fraction * (this.high - this.low));
  }

  ticks(): number[] {
    const factors = this.high - this.low < 2.5 ? [1, 2, 5] : [1];
    const round = Array.from({ length: 20 }, (_, power) => factors.map((f) => f * 10 ** power));
    return round.flat().filter((ns) => this.fraction(ns) >= 0 && this.fraction(ns) <= 1);
  }
}
