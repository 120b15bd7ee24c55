// Maps the report's time to pixels.

import { report } from "./report.ts";
import { type Period, timeTicks } from "./time.ts";

/** The part of the width for the time that has all records, if most of the time lacks some. */
const ENLARGED_SHARE = 0.45;
const TICK_GAP = 104;
export const LETTER_WIDTH = 6.8;

/** A stretch of time, and the pixels from which and to which it is drawn. */
type Segment = [time: Period, left: number, right: number];

export class TimeAxis {
  private readonly segments: [Segment] | [Segment, Segment];

  constructor(left: number, right: number) {
    const [from_ns, end_ns] = [report.enlarged_from_ns, report.column_edges_ns.at(-1) ?? 1];
    const split = right - ENLARGED_SHARE * (right - left);
    this.segments =
      from_ns === null
        ? [[[0, end_ns], left, right]]
        : [
            [[0, from_ns], left, split],
            [[from_ns, end_ns], split, right],
          ];
  }

  /** Where the scale changes, if it does. */
  get split(): number | undefined {
    return this.segments[1]?.[1];
  }

  x(ns: number): number {
    const [first, second] = this.segments;
    const [time, ...pixels] = second && ns >= second[0][0] ? second : first;
    return convert(ns, time, pixels);
  }

  time(x: number): number {
    const [first, second] = this.segments;
    const [[from, to], ...pixels] = second && x >= second[1] ? second : first;
    return convert(x, pixels, [from, to - 1]);
  }

  /** Round times, each with its pixel. */
  ticks(): [number, string][] {
    return this.segments.flatMap(([[from, to], left, right], index) => {
      // A narrow chart needs two labels to have a scale, so it takes any that do not overlap.
      const gap = Math.min(TICK_GAP, (right - left) / 4);
      const ticks = timeTicks([from, to], (gap * (to - from)) / (right - left));
      let free = index > 0 ? left : 0;
      return ticks.flatMap(([ns, text]): [number, string][] => {
        const [x, half] = [this.x(ns), (text.length * LETTER_WIDTH) / 2];
        if (x - half < free || x + half > right) return [];
        free = x + half + LETTER_WIDTH;
        return [[x, text]];
      });
    });
  }
}

/** Maps one range onto another. A value outside the first goes to an end of the second. */
function convert(value: number, [from, to]: Period, [start, end]: Period): number {
  return start + Math.max(0, Math.min(1, (value - from) / (to - from))) * (end - start);
}
