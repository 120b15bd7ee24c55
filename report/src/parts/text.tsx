// Sentences, fields and labelled values.

import type { ComponentChildren } from "preact";
import type { Field } from "../data.ts";

/** Shows the names between backticks as code. A sentence with an odd backtick stays as it is. */
export function Sentence({ text }: { text: string }) {
  const parts = text.split("`");
  if (parts.length % 2 === 0) return <>{text}</>;
  return <>{parts.map((part, at) => (at % 2 === 1 ? <code key={part}>{part}</code> : part))}</>;
}

/** Long and random, they would push the fields that people read out of a line. */
const TRACE_CONTEXT = ["trace_id", "span_id", "parent_id"];

/** Fields in a line. An opened row of a waterfall has them all. */
export function Fields({ fields = [] }: { fields: Field[] | undefined }) {
  const shown = fields.filter(([name]) => !TRACE_CONTEXT.includes(name));
  return (
    <span class="fields">
      {shown.map(([name, value]) => (
        <span key={name}>
          {" "}
          {name}=<span class="value">{value}</span>
        </span>
      ))}
    </span>
  );
}

/** Labels beside their values. */
export function Facts({ facts }: { facts: [string, ComponentChildren][] }) {
  return (
    <dl class="facts">
      {facts.flatMap(([label, value]) => [<dt key={label}>{label}</dt>, <dd key="">{value}</dd>])}
    </dl>
  );
}

/** Labels above their values, in a row. */
export function Figures({ figures }: { figures: Field[] }) {
  return (
    <dl class="figures">
      {figures.map(([label, value]) => (
        <div key={label}>
          <dt>{label}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

export function Tag({ text, tone = "" }: { text: string; tone?: string }) {
  return <span class={`tag ${tone}`}>{text}</span>;
}

export function Paragraphs({ sentences }: { sentences: string[] }) {
  return (
    <>
      {sentences.map((text) => (
        <p key={text}>
          <Sentence text={text} />
        </p>
      ))}
    </>
  );
}

/** An entry of a legend. */
export function Key({ kind, text }: { kind: string; text: string }) {
  return (
    <span>
      <i class={kind} /> {text}
    </span>
  );
}
