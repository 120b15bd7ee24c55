// Shows the view that the address names.

import { type FunctionComponent, render } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { Header, type Tab, TITLE } from "./header.tsx";
import { chartedSpans, report } from "./model/report.ts";
import { type Route, useRoute } from "./model/route.ts";
import { About } from "./views/about.tsx";
import { Counters } from "./views/counters.tsx";
import { FindingView } from "./views/finding.tsx";
import { Findings } from "./views/findings.tsx";
import { Flame } from "./views/flame.tsx";
import { GcView } from "./views/gc.tsx";
import { Latency } from "./views/latency.tsx";
import { Missing } from "./views/missing.tsx";
import { Request, Requests } from "./views/requests.tsx";
import { Spans } from "./views/spans.tsx";

type View = FunctionComponent<{ route: Route }>;

/** A tab's first view is the one that it opens. A tab with nothing to show is left out. */
function tab(title: string, items: number, views: Record<string, View>) {
  const entries = Object.entries(views);
  return items > 0 ? [{ title, view: entries[0]?.[0] ?? "", views: new Map(entries) }] : [];
}

const { spans, trees, counters, events, flame, gc } = report;
const TABS: (Tab & { views: Map<string, View> })[] = [
  tab("Findings", 1, { findings: Findings, finding: FindingView }),
  tab("Latency", chartedSpans.size, { latency: Latency }),
  tab("Requests", trees.length, { requests: Requests, request: Request }),
  tab("Spans", spans.length, { spans: Spans }),
  tab(counters.length > 0 ? "Counters" : "Events", counters.length + events.length, {
    counters: Counters,
  }),
  tab("Flame graph", flame.length, { flame: Flame }),
  tab("GC", gc ? 1 : 0, { gc: GcView }),
  tab("Coverage", 1, { coverage: About }),
].flat();

function Page() {
  const route = useRoute();
  const current = TABS.find((tab) => tab.views.has(route.view));
  const Shown = current?.views.get(route.view) ?? Missing;
  const main = useRef<HTMLElement>(null);
  useLayoutEffect(() => {
    document.title = `${current?.title ?? "Report"} · ${TITLE}`;
    // The link that had the focus may be gone, which would send the keyboard back to the top.
    if (document.activeElement === document.body && location.hash) {
      main.current?.focus({ preventScroll: true });
    }
    // An entry of the history that has state was seen before, and the browser restores its scroll.
    if (history.state === null) scrollTo(0, 0);
  }, [route.view, route.settings.id]);
  useLayoutEffect(() => history.replaceState("seen", ""), [route]);
  return (
    <>
      <Header route={route} tabs={TABS} current={current} />
      <main ref={main} tabIndex={-1}>
        <Shown route={route} />
      </main>
    </>
  );
}

render(<Page />, document.getElementById("page") ?? document.body);
