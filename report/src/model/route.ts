// All that selects a view is in the address after `#`, so each view has a link and Back works.

import { useLayoutEffect, useState } from "preact/hooks";
import type { Period } from "./time.ts";

export type Settings = Record<string, string | number | undefined>;

export interface Route {
  view: string;
  settings: Record<string, string | undefined>;
}

export function link(view: string, settings: Settings = {}): string {
  const given = Object.entries(settings).filter(([, value]) => value !== undefined && value !== "");
  const query = String(new URLSearchParams(given.map(([name, value]) => [name, String(value)])));
  return `#${view}${query && "?"}${query}`;
}

/** The link to the same view, with some of its settings changed. */
export function linkWith(route: Route, changes: Settings): string {
  return link(route.view, { ...route.settings, ...changes });
}

function current(): Route {
  const [, view, query] = /^#?([^?]*)\??(.*)/s.exec(location.hash) ?? [];
  return { view: view || "findings", settings: Object.fromEntries(new URLSearchParams(query)) };
}

export function useRoute(): Route {
  const [route, setRoute] = useState(current);
  useLayoutEffect(() => {
    const update = () => setRoute(current());
    addEventListener("hashchange", update);
    return () => removeEventListener("hashchange", update);
  }, []);
  return route;
}

export function periodOf({ settings }: Route): Period | undefined {
  const [from, to] = [Number(settings.from), Number(settings.to)];
  return from < to ? [from, to] : undefined;
}
