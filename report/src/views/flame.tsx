// The flame graph, with callers above what they call. A click zooms in.

import { useMemo, useState } from "preact/hooks";
import type { FlameNode } from "../data.ts";
import { report } from "../model/report.ts";
import { link, type Route } from "../model/route.ts";
import { duration, percent } from "../model/units.ts";
import { Key } from "../parts/text.tsx";
import { Missing } from "./missing.tsx";

/** Frames narrower than this part of the width are not drawn until a zoom widens them. */
const NARROWEST = 0.002;
const ROW_PIXELS = 25;

interface Frame extends Omit<FlameNode, "parent"> {
  id: number | undefined;
  parent: Frame | undefined;
  children: Frame[];
  total_ns: number;
}

/** A frame's place: its row, and its left edge and width as parts of the whole width. */
type Box = [frame: Frame, depth: number, left: number, width: number];

function build(): [Frame, Frame[]] {
  const all = { name: "all", kind: "program", self_ns: 0 } as const;
  const root: Frame = { ...all, id: undefined, parent: undefined, children: [], total_ns: 0 };
  const frames: Frame[] = [];
  for (const [id, node] of report.flame.entries()) {
    const parent = frames[node.parent ?? -1] ?? root;
    const frame = { ...node, id, parent, children: [], total_ns: node.self_ns };
    frames.push(frame);
    parent.children.push(frame);
  }
  for (const frame of [...frames].reverse()) {
    if (frame.parent) frame.parent.total_ns += frame.total_ns;
  }
  return [root, frames];
}

function layOut(zoomed: Frame): Box[] {
  const callers: Frame[] = [];
  for (let frame = zoomed.parent; frame; frame = frame.parent) callers.unshift(frame);
  const boxes = callers.map((frame, depth): Box => [frame, depth, 0, 1]);
  const place = (frame: Frame, depth: number, left: number) => {
    const width = frame.total_ns / (zoomed.total_ns || 1);
    if (width < NARROWEST) return width;
    boxes.push([frame, depth, left, width]);
    let next = left;
    for (const child of frame.children.sort((a, b) => b.total_ns - a.total_ns)) {
      next += place(child, depth + 1, next);
    }
    return width;
  };
  place(zoomed, callers.length, 0);
  return boxes;
}

export function Flame({ route }: { route: Route }) {
  const [root, frames] = useMemo(build, []);
  const [hovered, setHovered] = useState<Frame>();
  const zoomed = route.settings.at === undefined ? root : frames[Number(route.settings.at)];
  const boxes = useMemo(() => (zoomed ? layOut(zoomed) : []), [zoomed]);
  if (!zoomed) return <Missing />;
  const rows = boxes.reduce((rows, [, depth]) => Math.max(rows, depth + 1), 0);
  const has = (kind: Frame["kind"]) => frames.some((frame) => frame.kind === kind);
  const describe = ({ name, total_ns, self_ns }: Frame) =>
    `${name}: ${duration(total_ns)}, ${percent(total_ns, root.total_ns)} of all; self ${duration(self_ns)}`;
  return (
    <>
      <h1>Flame graph</h1>
      <p class="one-line">{describe(hovered ?? zoomed)}</p>
      <div class="flame" style={{ height: `${rows * ROW_PIXELS}px` }}>
        {boxes.map(([frame, depth, left, width]) => (
          <a
            key={frame}
            href={link("flame", { at: frame.id })}
            class={frame.kind}
            title={describe(frame)}
            style={{
              top: `${depth * ROW_PIXELS}px`,
              left: `${left * 100}%`,
              width: `${width * 100}%`,
            }}
            onPointerEnter={() => setHovered(frame)}
            onPointerLeave={() => setHovered(undefined)}
            onFocus={() => setHovered(frame)}
          >
            <span>{frame.name}</span>
          </a>
        ))}
      </div>
      <div class="legend">
        <Key kind="flame-span" text="span" />
        {has("running") && <Key kind="flame-running" text="function, running" />}
        {has("blocked") && <Key kind="flame-blocked" text="function, blocked" />}
        <span class="readout">
          Width is time on a thread, so an async span's waits are not in it. Click to zoom.
        </span>
      </div>
    </>
  );
}
