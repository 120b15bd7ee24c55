// Long lists and wide tables.

import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { count } from "../model/units.ts";

/** The first items of a list, and a button for more, so that a view opens at once. */
export function useFirst<Item>(items: Item[], step: number): [Item[], ComponentChildren] {
  const [limit, setLimit] = useState(step);
  const button = items.length > limit && (
    <button type="button" class="more" onClick={() => setLimit(limit * 3)}>
      Show more ({count(items.length - limit)} left)
    </button>
  );
  return [items.slice(0, limit), button];
}

interface TableProps {
  label: string;
  kind?: string;
  children: ComponentChildren;
}

/** A table that scrolls sideways on a narrow screen. */
export function Table({ label, kind, children }: TableProps) {
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: the arrow keys scroll only what has the focus.
    <section class="scroll" aria-label={label} tabIndex={0}>
      <table class={kind}>{children}</table>
    </section>
  );
}

/** Column headings. One that starts with `>` is aligned to the right. */
export function Headings({ names }: { names: string[] }) {
  return (
    <thead>
      <tr>
        {names.map((name) => (
          <th key={name} scope="col" class={name.startsWith(">") ? "number" : ""}>
            {name.replace(/^>/, "")}
          </th>
        ))}
      </tr>
    </thead>
  );
}
