// The data that `rte` embeds in the page. `runtime-events-cli/src/export/html/data.rs` writes it.
//
// It is no public format: a page and its data always come from the same `rte`. Keys marked `?` are
// left out when they are empty, false or zero. Times (`*_ns`) count from the report's start, and
// may be negative or rounded. Recorded values are text, so that 64-bit numbers stay exact. Control
// characters in text are already escaped. In a sentence, backticks surround names.

export interface Report {
  /** The version of `rte`. */
  version: string;
  processes: Process[];
  /** The report's start in milliseconds since 1970, with a fraction, if the input records UTC. */
  start_utc_ms: number | null;
  /** From the earliest record or incident to the latest. */
  duration_ns: number;
  /** In every heat map and counter chart, column `n` runs from this edge up to the next. */
  column_edges_ns: number[];
  /** If only the end of the time has all the records: where that begins. Its columns are narrower. */
  enlarged_from_ns: number | null;
  /** Bucket `n` holds the durations from `bucket_edges_ns[n]` up to the next edge. */
  bucket_edges_ns: number[];
  records: number;
  /** Records, or OCaml's words, that were lost or dropped. */
  lost: number;
  /** Periods in which records are missing, as `[from_ns, to_ns]`. */
  gaps: [number, number][];
  about: About;
  /** Crashes, then hangs, then the findings and the remarks of `rte explain`, then caught panics. */
  findings: Finding[];
  /** How many smaller causes `rte explain` left out. */
  more_findings: number;
  /** In the order of `rte stats`. */
  spans: SpanRow[];
  /** In the order in which they began. */
  trees: Tree[];
  /** How many span trees were read. `trees` may have only some of them. */
  trees_read: number;
  counters: Counter[];
  /** The events that are not counters. */
  events: EventRow[];
  /** A node follows its parent. */
  flame: FlameNode[];
  /** Only for OCaml programs. */
  gc: Gc | null;
}

export interface Process {
  program: string;
  pid: number;
  /** As in `rte ps`: `running`, `exited` and so on. */
  state: string;
}

/** Whole sentences. */
export interface About {
  /** The period that is covered, and what selected the records. */
  covered: string[];
  /** What was lost, with the remedies. */
  lost: string[];
  /** What was left out to keep the file small, or was redacted. */
  left_out: string[];
  /** If there is nothing to show, the likely cause and what to do. */
  empty: string[];
}

export type Outcome = "failed" | "cancelled" | "panicked" | "unfinished" | "lost";

/** A name, and its value as `rte dump` shows it, but with no quotes around text. */
export type Field = [string, string];

/** A label and its lines, as under a finding in `rte explain` or a thread in `rte stack`. */
export interface Fact {
  label: string;
  lines: string[];
}

export interface Finding {
  kind: "crash" | "hang" | "slow" | "failure" | "remark";
  verdict: string;
  /** The span's name, if the finding is about one. */
  name?: string;
  begin_ns: number | null;
  duration_ns: number | null;
  typical_ns: number | null;
  /** Whether it comes from the history, which keeps only an instance's slow path. */
  kept?: boolean;
  /** The table of `rte explain`: the spans from the instance down to the cause. */
  path?: Step[];
  facts?: Fact[];
  /** Native frames, innermost first. */
  frames?: Frame[];
  /** The index in `trees` of the tree that holds the instance. */
  tree: number | null;
  /** The index in that tree's `rows` of the instance, and of the span or wait that is to blame. */
  row: number | null;
  culprit_row: number | null;
}

export interface Step {
  name: string;
  fields?: Field[];
  calls: number;
  total_ns: number;
  typical_ns: number | null;
}

export interface Frame {
  name: string;
  /** `file:line`, if it is known. */
  place?: string;
  /** Whether it is the program's own code, and not a library's or the runtime's. */
  is_own?: boolean;
}

/** The figures are those of `rte stats --json`. */
export interface SpanRow {
  name: string;
  count: number;
  total_ns: number;
  self_ns: number;
  min_ns: number;
  p50_ns: number;
  p99_ns: number;
  p999_ns: number;
  max_ns: number;
  busy_ns?: number;
  allocated_bytes?: number;
  failed?: number;
  cancelled?: number;
  panicked?: number;
  unfinished?: number;
  idle?: boolean;
  partial?: boolean;
  doc?: string;
  /** Whether most of its instances are the top of a tree, as requests are. */
  is_root?: boolean;
  /** Pairs of a bucket and a count, one after the other. */
  distribution: number[];
  /** Absent if it was left out for size. */
  heat?: Heat;
}

/** Triples of a column, a bucket and a count, one after the other. A span counts where it began. */
export type Heat = number[];

/** A request, or another span with all that happened inside it. */
export interface Tree {
  /** The index in `processes`. */
  process: number;
  thread: string;
  begin_ns: number;
  /** Whether it is an incident from the history. */
  kept?: boolean;
  /** Whether the history kept an incident in it too. Unlike a `kept` tree, it is whole. */
  incident?: boolean;
  /** Whether it is here only for a finding or as a typical one, as a connection may be. */
  unlisted?: boolean;
  /** Whether some of its records were lost. */
  partial?: boolean;
  /** The index in `trees` of an instance of the same kind that took about the median time. */
  typical?: number;
  /** Never empty. A row follows its parent, and siblings are in time order. */
  rows: [Row, ...Row[]];
  /** How many spans and events were left out for size. */
  omitted?: number;
}

export interface Row {
  /** Absent for a span. A log line is an event. */
  kind?: "event" | "wait";
  depth?: number;
  /** For a wait, what it was for, as a phrase: "a tokio Mutex, released by `recount`". */
  name: string;
  /** From the tree's begin. */
  start_ns?: number;
  duration_ns?: number;
  fields?: Field[];
  outcome?: Outcome;
  /** If the row stands for several calls, how many. `duration_ns` is then their sum. */
  calls?: number;
  /** For an async span, pairs of a poll's start from the tree's begin and its duration. */
  polls?: number[];
  /** The task, thread or service, if it is not the parent's. */
  place?: string;
}

export interface Counter {
  name: string;
  /** As declared, such as `bytes`. A `Duration` has `ns`. */
  unit?: string;
  doc?: string;
  /** `count`, `min`, `max` and so on, as the table of `rte stats` has them. */
  figures: Field[];
  /** One for each process, unless they were left out for size. */
  lines?: Line[];
}

export interface Line {
  /** The index in `processes`. */
  process: number;
  /** For each column that has values: the column, the least, the mean and the greatest. */
  points: number[];
}

export interface EventRow {
  name: string;
  count: number;
  doc?: string;
}

export interface FlameNode {
  name: string;
  /** The index of the parent. A program has none. */
  parent: number | null;
  self_ns: number;
  kind: "program" | "span" | "running" | "blocked";
}

export interface Gc {
  /** The figures of `rte gc-stats`. */
  figures: Field[];
  /** Pairs of a bucket and a count, as for a span. */
  distribution: number[];
  heat: Heat;
  /** The longest pauses, the longest first. */
  longest: Pause[];
}

export interface Pause {
  phase: string;
  thread: string;
  begin_ns: number;
  duration_ns: number;
}
