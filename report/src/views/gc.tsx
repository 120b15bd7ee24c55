// The pauses of OCaml's garbage collector.

import { useMemo } from "preact/hooks";
import type { Gc } from "../data.ts";
import { cellsOf } from "../model/heat.ts";
import { report } from "../model/report.ts";
import { periodOf, type Route } from "../model/route.ts";
import { moment } from "../model/time.ts";
import { duration } from "../model/units.ts";
import { HeatMap, type Mark } from "../parts/heat_map.tsx";
import { Headings, Table } from "../parts/lists.tsx";
import { chooser, PeriodFigures, PeriodForm } from "../parts/period.tsx";
import { Figures } from "../parts/text.tsx";
import { Missing } from "./missing.tsx";

const NO_MARKS: Mark[] = [];

export function GcView({ route }: { route: Route }) {
  return report.gc ? <Pauses route={route} gc={report.gc} /> : <Missing />;
}

function Pauses({ route, gc }: { route: Route; gc: Gc }) {
  const cells = useMemo(() => cellsOf(gc.heat), [gc]);
  const period = periodOf(route);
  return (
    <>
      <div class="heading">
        <h1>Garbage collector pauses</h1>
        <PeriodForm route={route} period={period} />
      </div>
      <HeatMap
        label="Pauses over time"
        noun="pause"
        {...{ cells, period }}
        marks={NO_MARKS}
        choose={chooser(route)}
      />
      {period && <PeriodFigures cells={cells} period={period} command="gc-stats" />}
      <h2>The whole report</h2>
      <Figures figures={gc.figures} />
      <h2>The longest pauses</h2>
      <Table label="Table of pauses">
        <Headings names={[">took", "phase", "domain", ">began"]} />
        <tbody>
          {gc.longest.map((pause) => (
            <tr key={pause}>
              <td class="number">{duration(pause.duration_ns)}</td>
              <td class="wide">{pause.phase}</td>
              <td>{pause.thread}</td>
              <td class="number">{moment(pause.begin_ns)}</td>
            </tr>
          ))}
        </tbody>
      </Table>
    </>
  );
}
