// Durations, sizes and counts as `rte` prints them.

const SECOND_NS = 1e9;

/** Three significant digits: `730 ns`, `1.23 µs`, `45.6 ms`, `2m 03s`. */
export function duration(ns: number): string {
  const seconds = Math.round(ns / SECOND_NS);
  const two = (large: number, small: number, [first, second]: string) =>
    `${Math.floor(large)}${first} ${String(Math.floor(small)).padStart(2, "0")}${second}`;
  if (seconds < 100) return scaled(ns, 1000, ["ns", "µs", "ms", "s"]);
  if (seconds < 3600) return two(seconds / 60, seconds % 60, "ms");
  if (seconds < 86_400) return two(seconds / 3600, (seconds / 60) % 60, "hm");
  return two(seconds / 86_400, (seconds / 3600) % 24, "dh");
}

export function bytes(amount: number): string {
  return scaled(amount, 1024, ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"]);
}

function scaled(amount: number, step: number, units: string[]): string {
  let [value, unit] = [amount, 0];
  while (value >= 999.5 && unit + 1 < units.length) {
    value /= step;
    unit += 1;
  }
  const decimals = unit === 0 || value >= 99.95 ? 0 : value < 9.995 ? 2 : 1;
  return `${fixed(value, decimals)} ${units[unit]}`;
}

/** Rounds an exact tie to the even digit, as Rust does and `toFixed` does not. */
function fixed(value: number, decimals: number): string {
  const exact = value.toFixed(60).replace(/0+$/, "");
  const isTie = exact.length - exact.indexOf(".") === decimals + 2 && /[02468]\.?5$/.test(exact);
  return isTie ? exact.replace(/\.?5$/, "") : value.toFixed(decimals);
}

export function count(amount: number): string {
  return amount.toLocaleString("en-US");
}

/** A count and its noun: `1 thread`, `1,024 records`. */
export function counted(amount: number, noun: string): string {
  const ending = amount === 1 ? "" : noun.endsWith("s") ? "es" : "s";
  return `${count(amount)} ${noun}${ending}`;
}

export function percent(part: number, whole: number): string {
  return `${fixed((part * 100) / Math.max(whole, 1), 1)}%`;
}

/** A duration on an axis, without trailing zeros: `1 ms`. */
export function roundDuration(ns: number): string {
  return withoutZeros(duration(ns));
}

function withoutZeros(text: string): string {
  return text.replace(/(\.\d*?)0+ /, "$1 ").replace(". ", " ");
}

/** A counter's value in a chart. Charts are drawn from floats, so this is rounded. */
export function quantity(value: number, unit = "", digits = 4): string {
  const [sign, size] = [value < 0 ? "-" : "", Math.abs(value)];
  if (unit === "ns" && digits <= 4) return sign + roundDuration(size);
  if (unit === "bytes" && digits <= 4) return sign + withoutZeros(bytes(size));
  const notation = size >= 1e12 || (size > 0 && size < 1e-4) ? "scientific" : "standard";
  return value.toLocaleString("en-US", { maximumSignificantDigits: digits, notation });
}
