// The table of `rte stats`, sortable, with each span's distribution.

import type { SpanRow } from "../data.ts";
import { LogScale } from "../model/heat.ts";
import { report } from "../model/report.ts";
import { link, linkWith, type Route } from "../model/route.ts";
import { bytes, count, duration, roundDuration } from "../model/units.ts";
import { Distribution } from "../parts/distribution.tsx";
import { Table, useFirst } from "../parts/lists.tsx";
import { Tag } from "../parts/text.tsx";

type Column = [name: string, value: (row: SpanRow) => number | undefined, format: typeof count];

const ended = (row: SpanRow, ns: number) => (row.count > 0 ? ns : undefined);

const ALL_COLUMNS: Column[] = [
  ["count", (row) => row.count, count],
  ["total", (row) => ended(row, row.total_ns), duration],
  ["self", (row) => ended(row, row.self_ns), duration],
  ["p50", (row) => ended(row, row.p50_ns), duration],
  ["p99", (row) => ended(row, row.p99_ns), duration],
  ["p99.9", (row) => ended(row, row.p999_ns), duration],
  ["max", (row) => ended(row, row.max_ns), duration],
  ["busy", (row) => row.busy_ns, duration],
  ["allocated", (row) => row.allocated_bytes, bytes],
  ["failed", (row) => row.failed, count],
  ["cancelled", (row) => row.cancelled, count],
  ["panicked", (row) => row.panicked, count],
  ["unfinished", (row) => row.unfinished, count],
];

function sorted(rows: SpanRow[], by: string | undefined, isAscending: boolean): SpanRow[] {
  const value = ALL_COLUMNS.find(([name]) => name === by)?.[1];
  const ascending = (a: SpanRow, b: SpanRow) =>
    value ? (value(a) ?? -1) - (value(b) ?? -1) : a.name.localeCompare(b.name);
  if (!value && by !== "span") return rows;
  return [...rows].sort((a, b) => (isAscending ? ascending(a, b) : ascending(b, a)));
}

export function Spans({ route }: { route: Route }) {
  const { sort, order, name: filter = "" } = route.settings;
  const matching = report.spans.filter((row) =>
    row.name.toLowerCase().includes(filter.toLowerCase()),
  );
  const [rows, more] = useFirst(sorted(matching, sort, order === "ascending"), 100);
  const columns = ALL_COLUMNS.filter(([, value]) => report.spans.some((row) => value(row)));
  const measured = report.spans.filter((row) => row.count > 0);
  const scale = new LogScale(measured.flatMap((row) => [row.min_ns, row.max_ns]));

  function heading(name: string) {
    // Without a choice the rows are as in `rte stats`: by self time, but with idle spans last.
    const now =
      name !== (sort ?? "self") ? undefined : order === "ascending" ? order : "descending";
    const isAscending = now ? now === "descending" : name === "span";
    return (
      <th key={name} scope="col" class={name === "span" ? "" : "number"} aria-sort={now}>
        <a href={linkWith(route, { sort: name, order: isAscending ? "ascending" : undefined })}>
          {name}
        </a>
      </th>
    );
  }

  return (
    <>
      <div class="heading">
        <h1>Spans</h1>
        <input
          type="search"
          aria-label="Filter by name"
          placeholder="Filter by name"
          defaultValue={filter}
          onInput={(event) =>
            location.replace(linkWith(route, { name: event.currentTarget.value }))
          }
        />
      </div>
      <p class="note narrow-only">Scroll sideways for more columns.</p>
      <Table label="Table of spans">
        <thead>
          <tr>
            {heading("span")}
            {columns.map(([name]) => heading(name))}
            <th scope="col">distribution</th>
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr key={row.name}>
              <th scope="row" class="span-name" title={row.doc}>
                <a href={link("latency", { span: row.name })}>{row.name}</a>{" "}
                {row.idle && <Tag text="idle" />}
                {row.partial && <Tag text="partial" />}
              </th>
              {columns.map(([name, value, format]) => {
                const amount = value(row);
                return (
                  <td key={name} class="number">
                    {amount !== undefined && format(amount)}
                  </td>
                );
              })}
              <td>
                <Distribution pairs={row.distribution} scale={scale} />
              </td>
            </tr>
          ))}
        </tbody>
      </Table>
      {more}
      <p class="note">
        {rows.length === 0 && "No span has such a name. "}
        The distributions share a logarithmic axis, from {roundDuration(scale.duration(0))} to{" "}
        {roundDuration(scale.duration(1))}. Self time leaves out a span's children, and the time
        between its polls.
        {matching.some((row) => row.partial) && " A partial row may lack instances that were lost."}
      </p>
    </>
  );
}
