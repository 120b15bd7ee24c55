// Moments of the report, in UTC if the input records that, and else from the report's start.

import { report } from "./report.ts";
import { duration } from "./units.ts";

/** A part of the report's time, as `[from_ns, to_ns]`. */
export type Period = [number, number];

function iso(ns: number): string | undefined {
  const date = new Date((report.start_utc_ms ?? Number.NaN) + ns / 1e6);
  return date.toJSON() ?? undefined;
}

/** `14:03:07.250`, with the day if the report is long enough for that to be in doubt. */
export function moment(ns: number): string {
  const hasDay = report.duration_ns > 12 * 3600e9;
  return (
    iso(ns)
      ?.slice(hasDay ? 5 : 11, -1)
      .replace("T", " ") ?? `+${duration(ns)}`
  );
}

export function momentInUtc(ns: number): string {
  return moment(ns) + (report.start_utc_ms === null ? "" : " UTC");
}

export function startDate(): string | undefined {
  return iso(0)?.slice(0, -5).replace("T", " ").concat(" UTC");
}

/** The flags that select a period in `rte`. Without UTC, the two may count from different starts. */
export function windowFlags([from, to]: Period): string | undefined {
  return iso(from) && `--from ${iso(from)} --to ${iso(to + 1e6)}`;
}

const STEPS_IN_SECONDS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21_600];

/** Round moments for an axis, at least `gap_ns` apart, with their labels. */
export function timeTicks([from, to]: Period, gap_ns: number): [number, string][] {
  const step =
    gap_ns <= 0.5e9
      ? roundStep(gap_ns)
      : 1e9 *
        (STEPS_IN_SECONDS.find((seconds) => seconds * 1e9 >= gap_ns) ??
          86_400 * Math.ceil(gap_ns / 86_400e9));
  const isClock = report.start_utc_ms !== null && step >= 1e6;
  const phase = isClock ? ((report.start_utc_ms ?? 0) % (step / 1e6)) * 1e6 : 0;
  const ticks: [number, string][] = [];
  for (let ns = Math.ceil((from + phase) / step) * step - phase; ns <= to; ns += step) {
    // Half a millisecond keeps a rounding error from showing the millisecond before.
    const clock = moment(ns + 0.5e6).slice(0, step >= 60e9 ? -7 : step >= 1e9 ? -4 : undefined);
    ticks.push([ns, isClock ? clock : `+${duration(ns)}`]);
  }
  return ticks;
}

/** The least of 1, 2 and 5 times a power of ten that is at least `least`. */
export function roundStep(least: number): number {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
}
