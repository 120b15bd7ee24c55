// The report that is embedded in this page.

import type { Report, Row, Tree } from "../data.ts";

export const report: Report = JSON.parse(document.getElementById("data")?.textContent ?? "");

/** The names of the recorded programs, each once. */
export const programs = [
  ...new Set(report.processes.map(({ program, pid }) => program || `pid ${pid}`)),
];

/** The trees that lists and searches show. */
export const listedTrees = report.trees.filter((tree) => !tree.unlisted);

/** The spans that have a heat map. One that only the history has gets a map of its incidents. */
export const chartedSpans = new Set([
  ...report.spans.map((span) => span.name),
  ...report.trees
    .flatMap((tree) => (tree.kept ? tree.rows : []))
    .flatMap((row) => (row.kind ? [] : [row.name])),
]);

export function processTitle(index: number): string {
  const process = report.processes[index];
  return process ? `${process.program || "pid"} (${process.pid})` : "";
}

/** The period of a column of a heat map or a counter's chart. */
export function columnPeriod(column: number): [number, number] {
  const edges = report.column_edges_ns;
  return [edges[column] ?? 0, edges[column + 1] ?? 0];
}

/** The column of a time, or the nearest one. */
export function columnAt(ns: number): number {
  return report.column_edges_ns.slice(1, -1).filter((edge) => edge <= ns).length;
}

/** When a row began, from the report's start. */
export function beginOf(tree: Tree, row: Row): number {
  return tree.begin_ns + (row.start_ns ?? 0);
}

export function durationOf(tree: Tree): number {
  return tree.rows[0].duration_ns ?? 0;
}

/** Splits a flat list into pairs, triples and so on. */
export function* groups<Group extends number[]>(flat: number[], size: Group["length"]) {
  for (let at = 0; at + size <= flat.length; at += size) {
    yield flat.slice(at, at + size) as Group;
  }
}

/** The shortest duration of a bucket. */
export function edge(bucket: number): number {
  const edges = report.bucket_edges_ns;
  return edges[Math.min(bucket, edges.length - 1)] ?? 0;
}
