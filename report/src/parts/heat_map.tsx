// Durations over time. Dragging across the map chooses a period.

import { useMemo, useState } from "preact/hooks";
import { type Cell, LogScale, snap } from "../model/heat.ts";
import { columnAt, columnPeriod, edge, report } from "../model/report.ts";
import { moment, type Period } from "../model/time.ts";
import { counted, duration, roundDuration } from "../model/units.ts";
import { Chart, type Plot } from "./chart.tsx";
import { Key } from "./text.tsx";

const SHADES = [0, 1, 2, 3, 4, 5];
/** A pointer that moves less than this many pixels has clicked, not dragged. */
const DRAG_PIXELS = 4;

/** An instance that is drawn over the map, and links to its own view. */
export interface Mark {
  kind: "finding" | "kept";
  begin_ns: number;
  duration_ns: number;
  href: string;
}

interface Props {
  label: string;
  /** What a cell counts, such as "instance". */
  noun: string;
  cells: Cell[];
  marks: Mark[];
  period: Period | undefined;
  choose: (period: Period | undefined) => void;
}

export function HeatMap({ label, noun, cells, marks, period, choose }: Props) {
  const [drag, setDrag] = useState<{ pixel: number; from_ns: number; to_ns: number }>();
  const [hovered, setHovered] = useState<Cell>();
  const scale = useMemo(() => {
    const edges = cells.flatMap(([, bucket]) => [edge(bucket), edge(bucket + 1)]);
    return new LogScale([...edges, ...marks.map((mark) => mark.duration_ns)]);
  }, [cells, marks]);
  const most = cells.reduce((most, [, , count]) => Math.max(most, count), SHADES.length);
  const shown = drag ? snap(drag.from_ns, drag.to_ns) : period;

  function draw(plot: Plot) {
    const { left, right, top, bottom, x, timeAt } = plot;
    const y = (ns: number) => bottom - scale.fraction(ns) * (bottom - top);
    const area = { y: top, height: bottom - top };

    function press(event: PointerEvent & { currentTarget: Element }) {
      event.currentTarget.setPointerCapture(event.pointerId);
      setDrag({ pixel: event.clientX, from_ns: timeAt(event), to_ns: timeAt(event) });
    }
    function move(event: PointerEvent & { currentTarget: Element }) {
      if (drag) setDrag({ ...drag, to_ns: timeAt(event) });
      const box = event.currentTarget.getBoundingClientRect();
      const ns = scale.duration((box.bottom - event.clientY) / box.height);
      const column = columnAt(timeAt(event));
      setHovered(cells.find(([at, row]) => at === column && edge(row) <= ns && ns < edge(row + 1)));
    }
    function release(event: PointerEvent) {
      if (!drag) return;
      const isClick = Math.abs(event.clientX - drag.pixel) < DRAG_PIXELS;
      choose(isClick && period ? undefined : snap(drag.from_ns, timeAt(event)));
      setDrag(undefined);
    }

    return (
      <>
        {outlines(cells, most, x, y).map((outline, shade) => (
          <path key={SHADES[shade]} class={`cells shade-${shade}`} d={outline} />
        ))}
        {shown && (
          <rect class="chosen" x={x(shown[0])} width={x(shown[1]) - x(shown[0])} {...area} />
        )}
        <rect
          class="surface"
          x={left}
          width={right - left}
          {...area}
          onPointerDown={press}
          onPointerMove={move}
          onPointerUp={release}
          onPointerCancel={() => setDrag(undefined)}
          onPointerLeave={() => setHovered(undefined)}
        />
        {marks.map((mark) => (
          <Marker key={mark.href} mark={mark} x={x(mark.begin_ns)} y={y(mark.duration_ns)} />
        ))}
      </>
    );
  }

  const ticks = scale
    .ticks()
    .map((ns): [number, string] => [scale.fraction(ns), roundDuration(ns)]);
  return (
    <figure class="card heat-map">
      <Chart label={label} height={320} ticks={ticks}>
        {draw}
      </Chart>
      <figcaption class="legend">
        <span>
          1{" "}
          {SHADES.map((shade) => (
            <i key={shade} class={`shade-${shade}`} />
          ))}{" "}
          {counted(most, noun)}
        </span>
        {marks.some((mark) => mark.kind === "finding") && <Key kind="finding" text="finding" />}
        {marks.some((mark) => mark.kind === "kept") && <Key kind="kept" text="kept incident" />}
        {report.gaps.length > 0 && <Key kind="gap" text="records missing" />}
        <span class="readout">{hovered ? describe(hovered, noun) : "Drag to choose a period"}</span>
      </figcaption>
    </figure>
  );
}

function describe([column, bucket, instances]: Cell, noun: string): string {
  const range = `${duration(edge(bucket))} to ${duration(edge(bucket + 1))}`;
  return `${moment(columnPeriod(column)[0])}: ${counted(instances, noun)} of ${range}`;
}

/** One SVG path for each shade, which draws far faster than an element for each cell. */
function outlines(cells: Cell[], most: number, x: Plot["x"], y: Plot["x"]): string[] {
  const paths = SHADES.map(() => "");
  for (const [column, bucket, count] of cells) {
    const shade = Math.round((Math.log(count) / Math.log(most)) * (SHADES.length - 1));
    // However small the map is, a lone cell must be seen.
    const [from, to] = columnPeriod(column);
    const [left, right] = [x(from), Math.max(x(to), x(from) + 2)];
    const bottom = y(edge(bucket));
    paths[shade] +=
      `M${left} ${bottom}H${right}V${Math.min(y(edge(bucket + 1)), bottom - 2)}H${left}z`;
  }
  return paths;
}

function Marker({ mark, x, y }: { mark: Mark; x: number; y: number }) {
  const isFinding = mark.kind === "finding";
  const what = isFinding ? "Finding" : "Kept incident";
  // Thousands of incidents would trap the keyboard. The list under the map has them too.
  return (
    <a href={mark.href} tabindex={isFinding ? 0 : -1} class={`mark ${mark.kind}`}>
      <title>{`${what}: ${duration(mark.duration_ns)} at ${moment(mark.begin_ns)}`}</title>
      {isFinding ? <circle cx={x} cy={y} r={6} /> : <path d={`M${x} ${y - 5}l5 5-5 5-5-5z`} />}
    </a>
  );
}
