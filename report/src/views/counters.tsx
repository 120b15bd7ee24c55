// A chart for each counter, and the counts of the other events.

import { useState } from "preact/hooks";
import type { Counter } from "../data.ts";
import { groups, report } from "../model/report.ts";
import { moment, roundStep } from "../model/time.ts";
import { count, quantity } from "../model/units.ts";
import { Chart, type Plot } from "../parts/chart.tsx";
import { Headings, Table, useFirst } from "../parts/lists.tsx";
import { Figures } from "../parts/text.tsx";

type Point = [column: number, least: number, mean: number, greatest: number];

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
                  {event.name} <span class="note">{event.doc}</span>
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
  const points = [...groups<Point>(counter.points ?? [], 4)];
  return (
    <figure class="card counter">
      <h2>
        {counter.name} <span class="note">{counter.unit !== "ns" && counter.unit}</span>
      </h2>
      {counter.doc && <p class="note">{counter.doc}</p>}
      {points.length > 0 ? (
        <Series counter={counter} points={points} />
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

function Series({ counter: { name, unit }, points }: { counter: Counter; points: Point[] }) {
  const [hovered, setHovered] = useState<Point>();
  const extremes = points.flatMap(([, least, , greatest]) => [least, greatest]);
  // A constant has no range of its own, so its axis runs from zero.
  if (new Set(extremes).size === 1) extremes.push(0);
  const values = axisValues(Math.min(...extremes), Math.max(...extremes), unit);
  const [low = 0, high = 1] = [values[0], values.at(-1)];
  const fraction = (value: number) => (value / 2 - low / 2) / (high / 2 - low / 2);
  // A narrow range far from zero needs more digits to tell its labels apart.
  const digits = new Set(values.map((value) => quantity(value, unit))).size < values.length ? 8 : 4;
  const text = (value: number) => quantity(value, unit, digits);

  function draw({ left, right, top, bottom, x, timeAt }: Plot) {
    const at = ([column]: Point, value: number) =>
      `${x((column + 0.5) * report.column_ns)} ${bottom - fraction(value) * (bottom - top)}`;
    const range = (point: Point) => `M${at(point, point[1])}L${at(point, point[3])}`;
    function hover(event: PointerEvent) {
      const distance = ([column]: Point) =>
        Math.abs(column + 0.5 - timeAt(event) / report.column_ns);
      setHovered(points.reduce((a, b) => (distance(b) < distance(a) ? b : a)));
    }
    return (
      <>
        <path class="range" d={points.map(range).join("")} />
        <path class="mean" d={`M${points.map((point) => at(point, point[2])).join("L")}h0`} />
        {hovered && <path class="point" d={`M${at(hovered, hovered[2])}h0`} />}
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
      <p class="note">
        {hovered
          ? `${moment(hovered[0] * report.column_ns)}: mean ${text(hovered[2])}, ` +
            `from ${text(hovered[1])} to ${text(hovered[3])}`
          : "The line is the mean, and the bars are the range."}
      </p>
    </>
  );
}
