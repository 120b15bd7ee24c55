// One span's durations over time, and the requests of a chosen period.

import { useMemo } from "preact/hooks";
import type { Field, Row, SpanRow, Tree } from "../data.ts";
import { cellsOf } from "../model/heat.ts";
import { beginOf, chartedSpans, listedTrees, report } from "../model/report.ts";
import { link, linkWith, periodOf, type Route } from "../model/route.ts";
import { count, duration } from "../model/units.ts";
import { HeatMap, type Mark } from "../parts/heat_map.tsx";
import { chooser, PeriodFigures, PeriodForm } from "../parts/period.tsx";
import { Figures } from "../parts/text.tsx";
import { sampleNote, TreeList, treeLink } from "../parts/tree_list.tsx";
import { Missing } from "./missing.tsx";

/** The span of the first finding, or else the kind of request with the most time. */
function defaultSpan(): string {
  const spans = report.spans.filter((span) => span.heat && !span.idle);
  const roots = spans.filter((span) => span.is_root).sort((a, b) => b.total_ns - a.total_ns);
  const names = [...report.findings, ...roots, ...spans].map(({ name = "" }) => name);
  return [...names, ...chartedSpans].find((name) => chartedSpans.has(name)) ?? "";
}

function instancesIn(tree: Tree, name: string): Row[] {
  return tree.rows.filter((row) => !row.kind && row.name === name);
}

function marksOf(name: string, p99_ns: number): Mark[] {
  const marks: Mark[] = [];
  for (const tree of report.trees.filter((tree) => tree.kept || tree.incident)) {
    for (const row of instancesIn(tree, name).filter((row) => !row.calls)) {
      const [begin_ns, duration_ns] = [beginOf(tree, row), row.duration_ns ?? 0];
      // A young history keeps nearly every span. Marking them all would hide the map that has them.
      if (!tree.kept && !row.outcome && duration_ns < p99_ns) continue;
      marks.push({ kind: "kept", begin_ns, duration_ns, href: treeLink(tree) });
    }
  }
  for (const [id, { begin_ns, duration_ns, ...finding }] of report.findings.entries()) {
    if (finding.name === name && begin_ns !== null && duration_ns !== null) {
      marks.push({ kind: "finding", begin_ns, duration_ns, href: link("finding", { id }) });
    }
  }
  return marks;
}

function figuresOf(span: SpanRow): Field[] {
  const { p50_ns: p50, p99_ns: p99, p999_ns, max_ns: max, total_ns: total } = span;
  const times = span.count > 0 ? Object.entries({ p50, p99, "p99.9": p999_ns, max, total }) : [];
  return [["count", count(span.count)], ...times.map(([name, ns]): Field => [name, duration(ns)])];
}

export function Latency({ route }: { route: Route }) {
  const name = route.settings.span ?? defaultSpan();
  return chartedSpans.has(name) ? <SpanLatency route={route} name={name} /> : <Missing />;
}

function SpanLatency({ route, name }: { route: Route; name: string }) {
  const span = report.spans.find((row) => row.name === name);
  const cells = useMemo(() => cellsOf(span?.heat ?? []), [span]);
  const marks = useMemo(() => marksOf(name, span?.p99_ns ?? 0), [name, span]);
  const period = periodOf(route);
  const [from, to] = period ?? [0, Number.POSITIVE_INFINITY];
  const trees = listedTrees.filter((tree) =>
    instancesIn(tree, name).some((row) => beginOf(tree, row) >= from && beginOf(tree, row) < to),
  );
  return (
    <>
      <div class="heading">
        <h1>
          Latency of{" "}
          <select
            aria-label="Span"
            value={name}
            onChange={(event) =>
              location.assign(linkWith(route, { span: event.currentTarget.value }))
            }
          >
            {[...chartedSpans].sort().map((name) => (
              <option key={name} value={name}>
                {name}
              </option>
            ))}
          </select>
        </h1>
        <PeriodForm route={route} period={period} />
      </div>
      {!span && <p class="note">The rings have lost this span, so only its kept incidents show.</p>}
      {span?.doc && <p class="note">{span.doc}</p>}
      {span && !span.heat && span.count > 0 && <p>This span's heat map was left out for size.</p>}
      {cells.length + marks.length > 0 && (
        <HeatMap
          label={`Durations of ${name} over time`}
          noun="instance"
          {...{ cells, marks, period }}
          choose={chooser(route)}
        />
      )}
      {period && span?.heat ? (
        <PeriodFigures cells={cells} period={period} command="stats" />
      ) : (
        span && <Figures figures={figuresOf(span)} />
      )}
      {span && report.trees.some((tree) => tree.kept) && (
        <p class="note">
          These figures come from the records, and leave out the incidents that only the history
          has.
        </p>
      )}
      <h2>The slowest requests that have this span{period && " in this period"}</h2>
      <p class="note">{trees.length === 0 ? `There are none. ${sampleNote()}` : sampleNote()}</p>
      <TreeList trees={trees} />
    </>
  );
}
