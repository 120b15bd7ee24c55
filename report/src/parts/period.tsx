// The chosen period: fields to type it in, and what a heat map counted in it.

import { bucketsIn, type Cell, quantile, snap, total } from "../model/heat.ts";
import { columnPeriod, report } from "../model/report.ts";
import { linkWith, type Route } from "../model/route.ts";
import { moment, momentInUtc, type Period, windowFlags } from "../model/time.ts";
import { count, duration } from "../model/units.ts";
import { Figures } from "./text.tsx";

/** A function that puts a period in the address. */
export function chooser(route: Route): (period: Period | undefined) => void {
  return (period) => location.assign(linkWith(route, { from: period?.[0], to: period?.[1] }));
}

/** The way to choose a period without a pointer. */
export function PeriodForm({ route, period }: { route: Route; period: Period | undefined }) {
  const [from, to] = period ?? [0, report.duration_ns];
  // Rounded inwards, the bounds are short and still choose the same columns.
  const [begin, end] = columnPeriod(report.column_edges_ns.length - 2);
  const unit = 10 ** Math.floor(Math.log10((end - begin) / 10 || 1));
  function submit(event: SubmitEvent & { currentTarget: HTMLFormElement }) {
    event.preventDefault();
    const form = new FormData(event.currentTarget);
    const ns = (name: string) => Math.round(Number(form.get(name)) * 1e9);
    chooser(route)(snap(ns("from"), Math.max(0, ns("to") - 1)));
  }
  const seconds = { type: "number", min: 0, step: "any", required: true } as const;
  return (
    <form class="controls" onSubmit={submit} key={`${from} ${to}`}>
      <label>
        From second{" "}
        <input name="from" defaultValue={(Math.ceil(from / unit) * unit) / 1e9} {...seconds} />
      </label>
      <label>
        to <input name="to" defaultValue={(Math.floor(to / unit) * unit) / 1e9} {...seconds} />
      </label>
      <button type="submit">Choose</button>
      {period && <a href={linkWith(route, { from: undefined, to: undefined })}>Whole report</a>}
    </form>
  );
}

interface Props {
  cells: Cell[];
  period: Period;
  /** The command of `rte` that gives exact figures. */
  command: string;
}

export function PeriodFigures({ cells, period, command }: Props) {
  const buckets = bucketsIn(cells, period);
  const range = (fraction: number) =>
    buckets.length > 0 ? quantile(buckets, fraction).map(duration).join(" to ") : "none";
  const flags = windowFlags(period);
  const hasGap = report.gaps.some(([from, to]) => from < period[1] && period[0] < to);
  return (
    <section>
      <h2>
        {moment(period[0])} to {momentInUtc(period[1])}
      </h2>
      <Figures
        figures={[
          ["count", count(total(buckets))],
          ["p50", range(0.5)],
          ["p99", range(0.99)],
          ["max", range(1)],
        ]}
      />
      <p class="note">
        {hasGap && "Records are missing in this period. "}
        These are read off the map, which counts each one where it began.
        {flags && " For exact figures of all that overlap the period: "}
        {flags && <code>{`rte ${command} SOURCE ${flags}`}</code>}
      </p>
    </section>
  );
}
