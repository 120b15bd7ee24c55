// What the report covers, what was lost, and what was left out.

import { report } from "../model/report.ts";
import { Headings, Table, useFirst } from "../parts/lists.tsx";
import { Paragraphs } from "../parts/text.tsx";

function Part({ title, sentences, none }: { title: string; sentences: string[]; none: string }) {
  return (
    <section>
      <h2>{title}</h2>
      <Paragraphs sentences={sentences.length > 0 ? sentences : [none]} />
    </section>
  );
}

export function About() {
  const { covered, lost, left_out } = report.about;
  const [processes, more] = useFirst(report.processes, 50);
  return (
    <article class="prose">
      <h1>Coverage</h1>
      <Part title="Covered" sentences={covered} none="No record was read." />
      <Part title="Lost" sentences={lost} none="No record was lost." />
      <Part title="Left out" sentences={left_out} none="Nothing was left out for size." />
      {processes.length > 0 && (
        <>
          <h2>Processes</h2>
          <Table label="Table of processes">
            <Headings names={[">pid", "program", "state"]} />
            <tbody>
              {processes.map((process) => (
                <tr key={process}>
                  <td class="number">{process.pid}</td>
                  <td class="wide">{process.program}</td>
                  <td>{process.state}</td>
                </tr>
              ))}
            </tbody>
          </Table>
        </>
      )}
      {more}
      <p class="note">Made by rte {report.version}.</p>
    </article>
  );
}
