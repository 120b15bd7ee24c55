// A chart for each counter, and the counts of the other events.

import { useState } from "preact/hooks";
import type { Counter } from "../data.ts";
import { columnPeriod, groups, processTitle, report } from "../model/report.ts";
import { moment, roundStep } from "../model/time.ts";
import { count, quantity } from "../model/units.ts";
import { Chart, type Plot } from "../parts/chart.tsx";
import { Headings, Table, useFirst } from "../parts/lists.tsx";
import { Figures, Key, Sentence } from "../parts/text.tsx";

type Point = [column: number, least: number, mean: number, greatest: number];

/** Lines of further processes share these colours. */
const COLOURS = 4;

export function Counters() {
  const [counters, moreCounters] = useFirst(report.counters, 24);
  const [events, moreEvents] = useFirst(report.events, 100);
  return (
    <>
      <h1>{counters.length > 0 ? "Counters" : "Events"}</h1>
      <div class="counters">
        {counters.map((counter) => (
          <CounterCard key={counter} counter={counter} />
        ))}
      </div>
      {moreCounters}
      {counters.length > 0 && events.length > 0 && <h2>Other events</h2>}
      {events.length > 0 && (
        <Table label="Table of events">
          <Headings names={[">count", "event"]} />
          <tbody>
            {events.map((event) => (
              <tr key={event}>
                <td class="number">{count(event.count)}</td>
                <td class="wide">
                  {event.name}{" "}
                  <span class="note">
                    <Sentence text={event.doc ?? ""} />
                  </span>
                </td>
              </tr>
            ))}
          </tbody>
        </Table>
      )}
      {moreEvents}
    </>
  );
}

function CounterCard({ counter }: { counter: Counter }) {
  return (
    <figure class="card counter">
      <h2>
        {counter.name} <span class="note">{counter.unit !== "ns" && counter.unit}</span>
      </h2>
      {counter.doc && (
        <p class="note">
          <Sentence text={counter.doc} />
        </p>
      )}
      {counter.lines ? (
        <Series counter={counter} />
      ) : (
        <p class="note">There is no chart: it was left out for size, or no value is finite.</p>
      )}
      <Figures figures={counter.figures} />
    </figure>
  );
}

/** Round values from at or below `least` to at or above `greatest`. */
function axisValues(least: number, greatest: number, unit: string | undefined): number[] {
  // Each is divided first, since the difference of two large floats can overflow.
  const third = Math.max(greatest / 3 - least / 3, Math.abs(greatest) / 1e6) || 1;
  const step = unit === "bytes" ? 2 ** Math.ceil(Math.log2(third)) : roundStep(third);
  const first = Math.floor(least / step);
  const steps = Math.max(1, Math.ceil(greatest / step) - first);
  const finite = (value: number) => Math.max(-Number.MAX_VALUE, Math.min(Number.MAX_VALUE, value));
  return Array.from({ length: steps + 1 }, (_, at) => finite((first + at) * step));
}

function Series({ counter: { name, unit: declared, lines = [] } }: { counter: Counter }) {
  // The library's own counters have their unit in their name, as `tokio.busy-ns` has.
  const unit = declared ?? /[-_.](ns|bytes)$/.exec(name)?.[1];
  const [hovered, setHovered] = useState<[process: number, point: Point]>();
  const series = lines.map((line) => ({ ...line, points: [...groups<Point>(line.points, 4)] }));
  const all = series.flatMap(({ process, points }) =>
    points.map((point): [number, Point] => [process, point]),
  );
  const extremes = all
    .map(([, point]) => point)
    .flatMap(([, least, , greatest]) => [least, greatest]);
  // A constant has no range of its own, so its axis runs from zero.
  if (new Set(extremes).size === 1) extremes.push(0);
  const values = axisValues(
    extremes.reduce((a, b) => Math.min(a, b)),
    extremes.reduce((a, b) => Math.max(a, b)),
    unit,
  );
  const [low = 0, high = 1] = [values[0], values.at(-1)];
  const fraction = (value: number) => (value / 2 - low / 2) / (high / 2 - low / 2);
  // A narrow range far from zero needs more digits to tell its labels apart.
  const digits = new Set(values.map((value) => quantity(value, unit))).size < values.length ? 8 : 4;
  const text = (value: number) => quantity(value, unit, digits);

  const describe = ([process, [column, least, mean, greatest]]: [number, Point]) =>
    `${moment(columnPeriod(column)[0])}, ${processTitle(process)}: ${text(mean)}` +
    (least < greatest ? `, from ${text(least)} to ${text(greatest)}` : "");

  function draw({ left, right, top, bottom, x }: Plot) {
    const place = (column: number, value: number): [number, number] => [
      x(columnPeriod(column).reduce((from, to) => (from + to) / 2)),
      bottom - fraction(value) * (bottom - top),
    ];
    const mean = ([column, , mean]: Point) => place(column, mean);
    const range = ([column, least, , most]: Point) =>
      least < most ? `M${place(column, least)}L${place(column, most)}` : "";
    function hover({ clientX, clientY, currentTarget }: PointerEvent & { currentTarget: Element }) {
      const box = currentTarget.getBoundingClientRect();
      const distance = ([, point]: [number, Point]) => {
        const [x, y] = mean(point);
        return Math.hypot(x - left - (clientX - box.left), (y - top - (clientY - box.top)) / 4);
      };
      setHovered(all.reduce((a, b) => (distance(b) < distance(a) ? b : a)));
    }
    return (
      <>
        {series.map(({ process, points }, index) => (
          <g key={process} class={`colour-${index % COLOURS}`}>
            <path class="range" d={points.map(range).join("")} />
            <path class="mean" d={`M${points.map(mean).join("L")}h0`} />
            {points.length === 1 && <path class="point" d={`M${points.map(mean)}h0`} />}
          </g>
        ))}
        {hovered && <path class="point" d={`M${mean(hovered[1])}h0`} />}
        <rect
          class="surface"
          {...{ x: left, y: top, width: right - left, height: bottom - top }}
          onPointerMove={hover}
          onPointerLeave={() => setHovered(undefined)}
        />
      </>
    );
  }

  return (
    <>
      <Chart
        label={`${name} over time`}
        height={170}
        ticks={values.map((v) => [fraction(v), text(v)])}
      >
        {draw}
      </Chart>
      <div class="legend">
        {lines.length > 1 &&
          lines.length <= COLOURS &&
          lines.map(({ process }, index) => (
            <Key key={process} kind={`colour-${index}`} text={processTitle(process)} />
          ))}
      </div>
      <p class="note one-line">
        {hovered ? describe(hovered) : "A line is the mean, and a bar the range."}
      </p>
    </>
  );
}
