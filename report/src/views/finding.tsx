// One finding: its request as a waterfall, and the evidence.

import type { Finding, Frame, Step } from "../data.ts";
import { report } from "../model/report.ts";
import { link, type Route } from "../model/route.ts";
import { count, duration } from "../model/units.ts";
import { Headings, Table } from "../parts/lists.tsx";
import { Facts, Fields, Sentence } from "../parts/text.tsx";
import { Comparison } from "../parts/waterfall.tsx";
import { Summary } from "./findings.tsx";
import { Missing } from "./missing.tsx";

export function FindingView({ route }: { route: Route }) {
  const id = Number(route.settings.id);
  const finding = report.findings[id];
  if (!finding) return <Missing />;
  const tree = report.trees[finding.tree ?? -1];
  return (
    <>
      <div class="heading">
        <Summary finding={finding} />
        <nav aria-label="Findings" class="pager">
          {id > 0 && <a href={link("finding", { id: id - 1 })}>Previous</a>}
          <span class="note">
            {id + 1} of {report.findings.length}
          </span>
          {report.findings[id + 1] && <a href={link("finding", { id: id + 1 })}>Next</a>}
        </nav>
      </div>
      <h1 class="verdict">
        <Sentence text={finding.verdict} />
      </h1>
      {tree && <Comparison key={id} tree={tree} culprit={finding.culprit_row} />}
      <div class="columns">
        {finding.facts && <Evidence finding={finding} />}
        {(finding.path || finding.frames) && (
          <div>
            {finding.path && <Path steps={finding.path} />}
            {finding.frames && <Frames frames={finding.frames} />}
          </div>
        )}
      </div>
    </>
  );
}

function Evidence({ finding: { facts = [] } }: { finding: Finding }) {
  const lines = (texts: string[]) =>
    texts.map((text) => (
      <div key={text} class="line">
        <Sentence text={text} />
      </div>
    ));
  return (
    <section>
      <h2>Evidence</h2>
      <Facts facts={facts.map((fact) => [fact.label, lines(fact.lines)])} />
    </section>
  );
}

function Path({ steps }: { steps: Step[] }) {
  return (
    <section>
      <h2>Path to the cause</h2>
      <Table label="Steps of the path">
        <Headings names={["span", ">took", ">typical"]} />
        <tbody>
          {steps.map((step, depth) => (
            <tr key={step}>
              <td class="wide indented" style={{ "--depth": Math.min(depth, 12) }}>
                {step.name}
                {step.calls > 1 && <span class="note"> ×{count(step.calls)}</span>}
                <Fields fields={step.fields} />
              </td>
              <td class="number">{duration(step.total_ns)}</td>
              <td class="number">{step.typical_ns ? duration(step.typical_ns) : "–"}</td>
            </tr>
          ))}
        </tbody>
      </Table>
    </section>
  );
}

function Frames({ frames }: { frames: Frame[] }) {
  return (
    <section>
      <h2>Native frames, innermost first</h2>
      <ol class="card frames">
        {frames.map((frame) => (
          <li key={frame} class={frame.is_own ? "own" : ""}>
            {frame.name} <span class="note">{frame.place}</span>
          </li>
        ))}
      </ol>
    </section>
  );
}
