// The top of every view: what was recorded, the search, the theme and the tabs.

import { useEffect, useRef } from "preact/hooks";
import { programs, report } from "./model/report.ts";
import { link, type Route } from "./model/route.ts";
import { startDate } from "./model/time.ts";
import { counted, duration } from "./model/units.ts";

export interface Tab {
  view: string;
  title: string;
}

export const TITLE =
  programs.slice(0, 3).join(", ") + (programs.length > 3 ? " and others" : "") || "Empty report";

interface Props {
  route: Route;
  tabs: Tab[];
  current: Tab | undefined;
}

export function Header({ route, tabs, current }: Props) {
  const facts = [startDate(), duration(report.duration_ns), counted(report.records, "record")];
  return (
    <header class="top">
      <div class="identity">
        <strong>{TITLE}</strong>
        <span class="note">{report.records > 0 && facts.filter(Boolean).join(" · ")}</span>
        {report.lost > 0 && (
          <a class="tag warning" href={link("coverage")}>
            records are missing
          </a>
        )}
      </div>
      <div class="tools">
        {report.trees.length > 0 && <Search query={route.settings.q ?? ""} />}
        <button type="button" onClick={switchTheme} aria-label="Switch between light and dark">
          <i class="theme" />
        </button>
      </div>
      <nav aria-label="Views">
        {tabs.map((tab) => (
          <a key={tab} href={link(tab.view)} aria-current={tab === current ? "page" : undefined}>
            {tab.title}
          </a>
        ))}
      </nav>
    </header>
  );
}

function switchTheme() {
  const { style } = document.documentElement;
  const isSystemDark = matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = style.colorScheme ? "" : isSystemDark ? "light" : "dark";
}

function Search({ query }: { query: string }) {
  const input = useRef<HTMLInputElement>(null);
  useEffect(() => {
    if (input.current) input.current.value = query;
  }, [query]);
  useEffect(() => {
    function focus(event: KeyboardEvent) {
      if (event.key !== "/" || event.target instanceof HTMLInputElement) return;
      event.preventDefault();
      input.current?.select();
    }
    addEventListener("keydown", focus);
    return () => removeEventListener("keydown", focus);
  }, []);
  function submit(event: SubmitEvent) {
    event.preventDefault();
    location.assign(link("requests", { q: input.current?.value.trim() }));
  }
  return (
    <search>
      <form onSubmit={submit}>
        <input
          ref={input}
          type="search"
          aria-label="Search by field"
          aria-keyshortcuts="/"
          placeholder="Search by field: id=7351"
        />
      </form>
    </search>
  );
}
