// What the charts over time share: their size, their axes, and the periods without records.

import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { report } from "../model/report.ts";
import { timeTicks } from "../model/time.ts";

const MARGIN = { top: 12, right: 14, bottom: 24 };
const TICK_GAP = 104;
const LETTER_WIDTH = 6.8;

/** The area inside the axes, in pixels. */
export interface Plot {
  left: number;
  right: number;
  top: number;
  bottom: number;
  x: (ns: number) => number;
  /** The time under a pointer. */
  timeAt: (event: PointerEvent) => number;
}

interface Props {
  label: string;
  height: number;
  /** The labels of the vertical axis, each at its fraction of the height. */
  ticks: [number, string][];
  children: (plot: Plot) => ComponentChildren;
}

export function Chart({ label, height, ticks, children }: Props) {
  const frame = useRef<HTMLDivElement>(null);
  const [width, setWidth] = useState(0);
  useLayoutEffect(() => {
    const measure = () => setWidth(frame.current?.clientWidth ?? 0);
    const observer = new ResizeObserver(measure);
    if (frame.current) observer.observe(frame.current);
    measure();
    return () => observer.disconnect();
  }, []);

  const left = 12 + LETTER_WIDTH * Math.max(5, ...ticks.map(([, text]) => text.length));
  const [right, top, bottom] = [width - MARGIN.right, MARGIN.top, height - MARGIN.bottom];
  const end_ns = Math.max(1, Math.ceil(report.duration_ns / report.column_ns)) * report.column_ns;
  const nsPerPixel = end_ns / (right - left);
  const x = (ns: number) => left + Math.min(ns, end_ns) / nsPerPixel;
  const timeAt = ({ clientX }: PointerEvent) => {
    const pixels = clientX - (frame.current?.getBoundingClientRect().left ?? 0) - left;
    return Math.max(0, Math.min(end_ns - 1, pixels * nsPerPixel));
  };
  const y = (fraction: number) => bottom - fraction * (bottom - top);

  return (
    <div class="chart" ref={frame} style={{ height: `${height}px` }}>
      {right > left && (
        <svg width={width} height={height} aria-label={label}>
          {report.gaps.map(([from, to]) => (
            <rect
              key={from}
              class="gap"
              x={x(from)}
              y={top}
              width={Math.max(1, x(to) - x(from))}
              height={bottom - top}
            />
          ))}
          {ticks.map(([fraction, text]) => (
            <g key={text} transform={`translate(0 ${y(fraction)})`}>
              <line class="grid" x1={left} x2={right} />
              <text x={left - 7} dy="0.32em" text-anchor="end">
                {text}
              </text>
            </g>
          ))}
          <line class="axis" x1={left} x2={right} y1={bottom} y2={bottom} />
          {timeTicks(TICK_GAP * nsPerPixel)
            .filter(([ns, text]) => x(ns) + (text.length * LETTER_WIDTH) / 2 < width)
            .map(([ns, text]) => (
              <g key={ns} transform={`translate(${x(ns)} ${bottom})`}>
                <line class="axis" y2={4} />
                <text y={17} text-anchor="middle">
                  {text}
                </text>
              </g>
            ))}
          {children({ left, right, top, bottom, x, timeAt })}
        </svg>
      )}
    </div>
  );
}
