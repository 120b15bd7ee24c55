// Finds span trees by their fields: `id=7351`, `path=/item/*`, `status>=500`, or a part
// of any name or value.

import type { Field, Row, Tree } from "../data.ts";

interface Term {
  /** In lower case. Absent for a bare word. */
  field: string | undefined;
  operator: string;
  value: string;
  matches: (value: string) => boolean;
}

export function parse(query: string): Term[] {
  const pattern = /(?:([^\s=!<>"']+)\s*(==?|!=|[<>]=?)\s*)?(?:"([^"]*)"|'([^']*)'|(\S+))/g;
  return Array.from(query.matchAll(pattern), ([, field, operator = "", ...spellings]) => {
    const value = spellings.find((spelling) => spelling !== undefined) ?? "";
    const test = testOf(operator, value.toLowerCase());
    const matches = (text: string) => test(text.toLowerCase());
    return { field: field?.toLowerCase(), operator, value, matches };
  });
}

function testOf(operator: string, wanted: string): (text: string) => boolean {
  if (operator === "") return (text) => text.includes(wanted);
  const [isEqual, limit] = [equals(wanted), numberIn(wanted)];
  if (operator.startsWith("=")) return isEqual;
  if (operator === "!=") return (text) => !isEqual(text);
  return (text) => {
    const number = numberIn(text);
    if (operator.startsWith("<")) return operator === "<" ? number < limit : number <= limit;
    return operator === ">" ? number > limit : number >= limit;
  };
}

/** Integers stay exact. What is no number gives NaN, which fails every comparison. */
function numberIn(text: string): bigint | number {
  const isInteger = /^[-+]?\d[\d,_]*$/.test(text);
  return isInteger ? BigInt(text.replace(/[,_]/g, "")) : text.trim() ? Number(text) : Number.NaN;
}

/** Whether a term has a form that only `--where` knows, such as `latency>5ms`. */
export function needsWhere({ operator, value }: Term): boolean {
  return /[<>]/.test(operator) && Number.isNaN(numberIn(value));
}

function equals(wanted: string): (text: string) => boolean {
  const number = numberIn(wanted);
  if (typeof number === "bigint") return (text) => text === String(number) || text === wanted;
  const [first = "", ...later] = wanted.split("*");
  const last = later.pop();
  if (last === undefined) return (text) => text === wanted;
  return (text) => {
    let at = text.startsWith(first) ? first.length : -1;
    for (const part of later) {
      const found = at < 0 ? -1 : text.indexOf(part, at);
      at = found < 0 ? -1 : found + part.length;
    }
    return at >= 0 && text.endsWith(last) && text.length - last.length >= at;
  };
}

/** `id` also names `order.id`. */
function isCalled(name: string, wanted: string): boolean {
  const lower = name.toLowerCase();
  return lower === wanted || lower.endsWith(`.${wanted}`);
}

export function matchesField(term: Term, [name, value]: Field): boolean {
  return (term.field === undefined || isCalled(name, term.field)) && term.matches(value);
}

function matchesRow(term: Term, row: Row): boolean {
  const isNamed = term.field === undefined && term.matches(row.name);
  return isNamed || (row.fields ?? []).some((field) => matchesField(term, field));
}

export function matchesTree(terms: Term[], tree: Tree): boolean {
  return terms.every((term) => tree.rows.some((row) => matchesRow(term, row)));
}

/** If a term names a field that no tree has: that name, and the names there are, the likest first. */
export function unknownField(terms: Term[], trees: Tree[]): [string, string[]] | undefined {
  const rows = trees.flatMap((tree) => tree.rows);
  const names = [...new Set(rows.flatMap((row) => row.fields?.map(([name]) => name) ?? []))];
  const isUnknown = (wanted: string) => !names.some((name) => isCalled(name, wanted));
  const wanted = terms.find((term) => term.field && isUnknown(term.field))?.field;
  if (wanted === undefined) return undefined;
  const likeness = (name: string) =>
    [...name.toLowerCase()].filter((letter) => wanted.includes(letter)).length /
    Math.max(name.length, wanted.length);
  return [wanted, names.sort((a, b) => likeness(b) - likeness(a))];
}

/** The flags that ask `rte` for the same, quoted for a POSIX shell. */
export function whereFlags(terms: Term[]): string {
  const conditions = terms
    .filter((term) => term.field)
    .map((term) => term.field + term.operator + term.value);
  const quoted = (text: string) => `--where '${text.replaceAll("'", "'\\''")}'`;
  return (conditions.length > 0 ? conditions : ["FIELD=VALUE"]).map(quoted).join(" ");
}
