// The span trees that a search finds, and one tree by itself.

import { listedTrees, report } from "../model/report.ts";
import { link, type Route } from "../model/route.ts";
import {
  matchesField,
  matchesTree,
  needsWhere,
  parse,
  unknownField,
  whereFlags,
} from "../model/search.ts";
import { count } from "../model/units.ts";
import { Fields, Sentence } from "../parts/text.tsx";
import { sampleNote, TreeList } from "../parts/tree_list.tsx";
import { Comparison } from "../parts/waterfall.tsx";
import { Missing } from "./missing.tsx";

export function Requests({ route }: { route: Route }) {
  const query = route.settings.q ?? "";
  const terms = parse(query);
  const trees = listedTrees.filter((tree) => matchesTree(terms, tree));
  const unknown = trees.length === 0 ? unknownField(terms, listedTrees) : undefined;
  const isIncomplete = sampleNote() !== "" || report.trees.some((tree) => tree.omitted);
  const lacksField = trees.length === 0 && terms.some((term) => !term.field);
  return (
    <>
      <h1>Requests</h1>
      <p role="status">
        {count(trees.length)}{" "}
        {query ? (
          <>
            {trees.length === 1 ? "matches" : "match"} <code>{query}</code>.
          </>
        ) : (
          "requests and other span trees, the slowest first."
        )}{" "}
        {unknown && <UnknownField name={unknown[0]} known={unknown[1]} />}
        {lacksField && <Sentence text="To search one field, write `name=value`." />}
        {terms.some(needsWhere) && (
          <Sentence
            text={`This page compares only plain numbers; try \`rte export SOURCE ${whereFlags(terms)} -o request.html\`.`}
          />
        )}
      </p>
      {isIncomplete && (
        <p class="note">
          {sampleNote() || "Some spans were left out for size."} To search all that was recorded:{" "}
          <code>rte export SOURCE {whereFlags(terms)} -o request.html</code>
        </p>
      )}
      <TreeList
        key={query}
        trees={trees}
        isWanted={(field) => terms.some((term) => matchesField(term, field))}
      />
    </>
  );
}

function UnknownField({ name, known }: { name: string; known: string[] }) {
  const nearest = known.slice(0, 5).map((field) => `\`${field}\``);
  const advice = known.length > 0 ? ` The nearest names are ${nearest.join(", ")}.` : "";
  return <Sentence text={`None has a field \`${name}\`.${advice}`} />;
}

export function Request({ route }: { route: Route }) {
  const id = Number(route.settings.id);
  const tree = report.trees[id];
  if (!tree) return <Missing />;
  const findings = [...report.findings.entries()].filter(([, finding]) => finding.tree === id);
  return (
    <>
      <h1 class="verdict">
        <code>{tree.rows[0].name}</code>
        <Fields fields={tree.rows[0].fields} />
      </h1>
      {findings.map(([id, finding]) => (
        <p key={id}>
          <Sentence text={finding.verdict} />{" "}
          <a href={link("finding", { id })}>See the evidence.</a>
        </p>
      ))}
      <Comparison key={id} tree={tree} culprit={findings[0]?.[1].culprit_row ?? null} />
    </>
  );
}
