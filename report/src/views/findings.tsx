// The first view: what went wrong, in sentences.

import type { Finding } from "../data.ts";
import { report } from "../model/report.ts";
import { link } from "../model/route.ts";
import { momentInUtc } from "../model/time.ts";
import { count, counted } from "../model/units.ts";
import { Paragraphs, Sentence, Tag } from "../parts/text.tsx";

const TONES = { crash: "bad", hang: "bad", slow: "warning", failure: "warning", remark: "" };

export function Findings() {
  const { findings, more_findings, spans, about } = report;
  if (about.empty.length > 0) {
    return (
      <article class="prose">
        <h1>Nothing to show</h1>
        <Paragraphs sentences={about.empty} />
      </article>
    );
  }
  return (
    <>
      <h1>Findings</h1>
      {findings.every((finding) => finding.kind === "remark") && (
        <p>
          No crash, hang or unusually slow span was found.{" "}
          {findings.length > 0 &&
            "The spans below are long, and nothing that ended shows whether that is normal. "}
          {spans.length > 0 && <a href={link("spans")}>See where the time went.</a>}
        </p>
      )}
      <ol class="findings">
        {findings.map((finding, id) => (
          <li key={finding}>
            <a class={`card ${finding.kind}`} href={link("finding", { id })}>
              <Summary finding={finding} />
              <span class="verdict">
                <Sentence text={finding.verdict} />
              </span>
            </a>
          </li>
        ))}
      </ol>
      <div class="note">
        {more_findings > 0 && (
          <p>
            Not shown: {counted(more_findings, "smaller cause")}. The{" "}
            <a href={link("requests")}>slowest requests</a> have their waterfalls too, and{" "}
            <code>rte explain --top {findings.length + more_findings}</code> explains them all.
          </p>
        )}
        <Paragraphs sentences={about.covered} />
      </div>
    </>
  );
}

/** The line above a verdict: its kind, its time, and how unusual it was. */
export function Summary({ finding }: { finding: Finding }) {
  const { kind, begin_ns, duration_ns, typical_ns, kept } = finding;
  const times = duration_ns && typical_ns ? Math.round(duration_ns / typical_ns) : 0;
  const parts = [
    begin_ns !== null && momentInUtc(begin_ns),
    times > 1 && `${count(times)} × typical`,
    kept && "kept by the history",
  ];
  return (
    <span class="summary note">
      <Tag text={kind} tone={TONES[kind]} />
      {parts.filter(Boolean).join(" · ")}
    </span>
  );
}
