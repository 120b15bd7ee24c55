// A table of span trees, each with a link to its waterfall.

import type { Field, Tree } from "../data.ts";
import { durationOf, listedTrees, report } from "../model/report.ts";
import { link } from "../model/route.ts";
import { moment } from "../model/time.ts";
import { count, duration } from "../model/units.ts";
import { Headings, Table, useFirst } from "./lists.tsx";
import { Fields, Tag } from "./text.tsx";

const INDEXES = new Map(report.trees.map((tree, index) => [tree, index]));

export function treeLink(tree: Tree): string {
  return link("request", { id: INDEXES.get(tree) });
}

/** Says so if the report has only some of the trees. */
export function sampleNote(): string {
  const [kept, read] = [listedTrees.filter((tree) => !tree.kept).length, report.trees_read];
  return kept < read
    ? `This file has only ${count(kept)} of the ${count(read)} that were read.`
    : "";
}

interface Props {
  trees: Tree[];
  /** Picks the fields of inner spans that are worth showing. */
  isWanted?: (field: Field) => boolean;
}

/** The slowest first. */
export function TreeList({ trees, isWanted = () => false }: Props) {
  const sorted = [...trees].sort((a, b) => durationOf(b) - durationOf(a));
  const [shown, more] = useFirst(sorted, 50);
  if (trees.length === 0) return null;
  return (
    <>
      <Table label="Requests" kind="trees">
        <Headings names={[">took", "request", ">typical", ">began"]} />
        <tbody>
          {shown.map((tree) => {
            const [top, ...inner] = tree.rows;
            const wanted = inner.flatMap((row) => row.fields?.filter(isWanted) ?? []).slice(0, 1);
            const typical = report.trees[tree.typical ?? -1];
            return (
              <tr key={tree}>
                <td class="number">{duration(durationOf(tree))}</td>
                <td class="wide">
                  {top.outcome && <Tag text={top.outcome} tone="warning" />}
                  {tree.kept && <Tag text="kept" />}
                  <a href={treeLink(tree)}>{top.name}</a>
                  <Fields fields={[...wanted, ...(top.fields ?? [])]} />
                </td>
                <td class="number">{typical && duration(durationOf(typical))}</td>
                <td class="number">{moment(tree.begin_ns)}</td>
              </tr>
            );
          })}
        </tbody>
      </Table>
      {more}
    </>
  );
}
