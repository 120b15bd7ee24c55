// A small histogram of durations.

import { bucketsOf, type LogScale } from "../model/heat.ts";
import { edge } from "../model/report.ts";
import { duration } from "../model/units.ts";

const [WIDTH, HEIGHT] = [168, 20];

export function Distribution({ pairs, scale }: { pairs: number[]; scale: LogScale }) {
  const buckets = bucketsOf(pairs);
  const [first, last] = [buckets[0], buckets.at(-1)];
  if (!first || !last) return null;
  const most = Math.max(...buckets.map(([, count]) => count));
  const bars = buckets.map(([bucket, count]) => {
    const left = scale.fraction(edge(bucket)) * WIDTH;
    const width = Math.max(1.2, scale.fraction(edge(bucket + 1)) * WIDTH - left);
    // The square root and the least height keep a rare slow instance visible.
    const height = Math.max(2.5, Math.sqrt(count / most) * HEIGHT);
    return `M${left} ${HEIGHT}h${width}v${-height}h${-width}z`;
  });
  return (
    <svg class="distribution" width={WIDTH} height={HEIGHT} role="img">
      <title>{`From ${duration(edge(first[0]))} to ${duration(edge(last[0] + 1))}`}</title>
      <line x2={WIDTH} y1={HEIGHT - 0.5} y2={HEIGHT - 0.5} />
      <path d={bars.join("")} />
    </svg>
  );
}
