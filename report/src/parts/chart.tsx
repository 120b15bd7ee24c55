// What the charts over time share: their size, their axes, and the periods without records.

import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { report } from "../model/report.ts";
import { LETTER_WIDTH, TimeAxis } from "../model/time_axis.ts";

const MARGIN = { top: 14, right: 14, bottom: 24 };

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
  const axis = new TimeAxis(left, right);
  const x = (ns: number) => axis.x(ns);
  const timeAt = ({ clientX }: PointerEvent) =>
    axis.time(clientX - (frame.current?.getBoundingClientRect().left ?? 0));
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
          {axis.ticks().map(([pixel, text]) => (
            <g key={pixel} transform={`translate(${pixel} ${bottom})`}>
              <line class="axis" y2={4} />
              <text y={17} text-anchor="middle">
                {text}
              </text>
            </g>
          ))}
          {axis.split !== undefined && (
            <g transform={`translate(${axis.split} 0)`}>
              <line class="split" y2={bottom + 6} />
              <text x={-6} y={8} text-anchor="end">
                earlier
              </text>
              <text x={6} y={8}>
                enlarged
              </text>
            </g>
          )}
          {children({ left, right, top, bottom, x, timeAt })}
        </svg>
      )}
    </div>
  );
}
