// A span tree as bars on a time axis, beside a typical one.

import { useState } from "preact/hooks";
import type { Row, Tree } from "../data.ts";
import { beginOf, durationOf, groups, processTitle, report } from "../model/report.ts";
import { momentInUtc } from "../model/time.ts";
import { count, duration, roundDuration } from "../model/units.ts";
import { useFirst } from "./lists.tsx";
import { Facts, Fields, Key, Sentence, Tag } from "./text.tsx";

/** Deeper rows are not indented further, so that their names stay visible. */
const MAX_INDENT = 12;

export function Comparison({ tree, culprit = null }: { tree: Tree; culprit?: number | null }) {
  const [isOneScale, setOneScale] = useState(false);
  const typical = tree.typical === undefined ? undefined : report.trees[tree.typical];
  const other = typical === tree ? undefined : typical;
  const shared = other && isOneScale ? Math.max(extent(tree), extent(other)) : 0;
  const has = (test: (row: Row) => unknown) => tree.rows.some(test) || other?.rows.some(test);
  return (
    <section aria-label="Waterfall">
      <div class={other ? "comparison pair" : "comparison"}>
        <Waterfall title="This one" tree={tree} culprit={culprit} least_ns={shared} />
        {other && <Waterfall title="A typical one" tree={other} culprit={null} least_ns={shared} />}
      </div>
      <div class="legend">
        <Key kind="span" text="span" />
        {has((row) => row.polls) && <Key kind="suspended" text="between polls" />}
        {has((row) => row.kind === "wait") && <Key kind="wait" text="wait" />}
        {has((row) => row.kind === "event") && <Key kind="event" text="event or log line" />}
        {culprit !== null && <Key kind="culprit" text="culprit" />}
        {other ? (
          <label class="readout">
            <input type="checkbox" checked={isOneScale} onChange={() => setOneScale(!isOneScale)} />{" "}
            One time scale for both
          </label>
        ) : (
          <span class="readout">
            {typical ? "This is the typical one of its kind" : "No typical one is in this report"}
          </span>
        )}
      </div>
    </section>
  );
}

/** A spawned task can outlast the span at the top. */
function extent(tree: Tree): number {
  const end = (row: Row) => (row.start_ns ?? 0) + (row.duration_ns ?? 0);
  return tree.rows.reduce((last, row) => Math.max(last, end(row)), 1);
}

interface Props {
  title: string;
  tree: Tree;
  culprit: number | null;
  /** The least length of the time axis. */
  least_ns: number;
}

function Waterfall({ title, tree, culprit, least_ns }: Props) {
  const [rows, more] = useFirst(tree.rows, Math.max(150, (culprit ?? 0) + 20));
  const axis_ns = Math.max(extent(tree), least_ns);
  return (
    <div class="card waterfall">
      <header>
        <h2>
          {title}: {duration(durationOf(tree))}
        </h2>
        <span class="note">
          {momentInUtc(tree.begin_ns)} · {tree.thread} · {processTitle(tree.process)}
        </span>
      </header>
      <div class="row ruler" aria-hidden="true">
        <span />
        <span class="track">
          <span>0</span>
          <span>{roundDuration(axis_ns)}</span>
        </span>
      </div>
      {rows.map((row, at) => (
        <Line key={row} tree={tree} row={row} axis_ns={axis_ns} isCulprit={at === culprit} />
      ))}
      {more}
      {tree.kept && (
        <p class="note">
          The history kept this incident's slow path, but not its other spans or its events.
        </p>
      )}
      {tree.partial && <p class="note">Some of its records were lost.</p>}
      {tree.omitted && (
        <p class="note">Spans and events left out for size: {count(tree.omitted)}.</p>
      )}
    </div>
  );
}

interface LineProps {
  tree: Tree;
  row: Row;
  axis_ns: number;
  isCulprit: boolean;
}

function Line({ tree, row, axis_ns, isCulprit }: LineProps) {
  const [start_ns, duration_ns] = [row.start_ns ?? 0, row.duration_ns ?? 0];
  const place = (from_ns: number, length_ns: number) => ({
    left: `${(Math.max(0, from_ns) * 100) / axis_ns}%`,
    width: `${(length_ns * 100) / axis_ns}%`,
  });
  const kind = row.kind ?? "span";
  const message = row.kind === "event" && row.fields?.find(([name]) => name === "message");
  const offset = `${start_ns < 0 ? "-" : "+"}${duration(Math.abs(start_ns))}`;
  const facts: [string, string][] = [
    [
      kind === "wait" ? "waited for" : kind,
      kind === "wait" ? row.name.replaceAll("`", "") : row.name,
    ],
    [kind === "event" ? "at" : "began", `${offset}, at ${momentInUtc(beginOf(tree, row))}`],
  ];
  if (row.place) facts.push(["ran in", row.place]);
  return (
    <details class={`${kind}${isCulprit ? " culprit" : ""}`}>
      <summary class="row">
        <span class="label" style={{ "--depth": Math.min(row.depth ?? 0, MAX_INDENT) }}>
          {isCulprit && <Tag text="culprit" tone="bad" />}
          {row.outcome && <Tag text={row.outcome} tone="warning" />}
          <span class="name">
            {kind === "wait" ? (
              <Sentence text={`waited for ${row.name}`} />
            ) : message ? (
              message[1]
            ) : (
              row.name
            )}
          </span>
          {row.calls && <span class="note"> ×{count(row.calls)}</span>}
          {row.place && <span class="note"> in {row.place}</span>}
          <Fields fields={row.fields?.filter((field) => field !== message)} />
        </span>
        <span class="track">
          <i class={row.polls ? "bar suspended" : "bar"} style={place(start_ns, duration_ns)} />
          {[...groups<[number, number]>(row.polls ?? [], 2)].map(([from_ns, length_ns]) => (
            <i key={from_ns} class="bar" style={place(from_ns, length_ns)} />
          ))}
        </span>
        <span class="number">{kind === "event" ? offset : duration(duration_ns)}</span>
      </summary>
      <Facts facts={[...facts, ...(row.fields ?? [])]} />
    </details>
  );
}
