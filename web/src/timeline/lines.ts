// Stacks hosts, groups, rows and counters from top to bottom.
import type { Host, Layout, TrackRow } from "../data/timeline_types";
import type { RunOutline } from "../data/types";
import { countOf, formatBytes, formatCount } from "../format";

export const LEVEL_PIXELS = 18;
export const ROW_PADDING = 3;
export const TICKS_PIXELS = 20;
export const STEPS_PIXELS = 18;
const HEADING_PIXELS = 24;
const COUNTER_PIXELS = 44;

export interface Line {
  kind: "host" | "group" | "row" | "counter";
  /** How the address names it: by what it is, so that other files do not change that. */
  key: string;
  /** The keys of the headings above it. */
  within: readonly string[];
  /** Among the layout's rows or counters. */
  index: number;
  host: Host;
  title: string;
  note: string;
  /** Its group's title, which a filter matches too. */
  context: string;
  canFold: boolean;
  startsFolded: boolean;
  isFolded: boolean;
  isPinned: boolean;
  firstLevel: number;
  levels: number;
  top: number;
  height: number;
}

interface Choices {
  /** The lines that are not as they start: folded, or unfolded. */
  toggled: ReadonlySet<string>;
  pinned: ReadonlySet<string>;
  filter: string;
}

export interface Stack {
  /** Pinned lines come first. Their tops count from the stage's, and the others' do unscrolled. */
  lines: readonly Line[];
  rulerHeight: number;
  /** Where the lines that scroll begin. */
  fixedHeight: number;
  height: number;
}

function line(kind: Line["kind"], key: string, host: Host, fields: Partial<Line>): Line {
  const blank = {
    within: [],
    index: 0,
    title: "",
    note: "",
    context: "",
    firstLevel: 0,
    levels: 0,
  };
  const state = {
    canFold: true,
    startsFolded: false,
    isFolded: false,
    isPinned: false,
    top: 0,
    height: HEADING_PIXELS,
  };
  return { kind, key, host, ...blank, ...state, ...fields };
}

export const isCounted = ({ role }: TrackRow) => role !== "mirror" && role !== "async";

function rowFields(row: TrackRow): Partial<Line> {
  return {
    title: row.name || "(no name)",
    note: `${formatCount(row.events)} events${isCounted(row) ? "" : ", which no total counts"}`,
    canFold: row.levels > 1,
    firstLevel: row.first_level,
    levels: row.levels,
  };
}

/** Every line that the selection has, in order. */
export function allLines(layout: Layout, files: RunOutline["files"]): Line[] {
  const namesakes = new Map<string, number>();
  const keyOf = (...names: string[]) => {
    const key = names.join("/").replaceAll("|", "");
    namesakes.set(key, (namesakes.get(key) ?? 0) + 1);
    return namesakes.get(key) === 1 ? key : `${key} ${namesakes.get(key)}`;
  };
  return layout.hosts.flatMap((host) => {
    const name = files[host.file] ?? host.name;
    const above = layout.hosts.length > 1 ? [keyOf(name)] : [];
    const lines = above.map((key) => line("host", key, host, { title: host.name }));
    let group: Line | undefined;
    const add = (
      kind: "row" | "counter",
      index: number,
      heading: Partial<Line>,
      fields: Partial<Line>,
    ) => {
      if (!group || group.title !== heading.title) {
        group = line("group", keyOf(name, `${heading.title}`), host, { within: above, ...heading });
        lines.push(group);
      }
      const context = [...above.map(() => host.name), group.title].join(" · ");
      const key = keyOf(
        name,
        layout.rows[kind === "row" ? index : -1]?.group ?? "",
        `${fields.title}`,
      );
      lines.push(
        line(kind, key, host, { index, context, within: [...above, group.key], ...fields }),
      );
    };
    const own = [...layout.rows.entries()].filter(
      ([, row]) => row.participant === host.participant && row.events > 0,
    );
    const quiet = own.filter(([, row]) => row.is_quiet);
    for (const [index, row] of own) {
      if (!row.is_quiet || quiet.length === 1)
        add("row", index, { title: row.group || "(no name)" }, rowFields(row));
    }
    for (const [index, row] of quiet.length > 1 ? quiet : []) {
      add(
        "row",
        index,
        { title: countOf(quiet.length, "near-empty thread"), startsFolded: true },
        rowFields(row),
      );
    }
    layout.counters.forEach(({ participant, name, highest, is_bytes }, index) => {
      if (participant !== host.participant) return;
      const note = `up to ${is_bytes ? formatBytes(highest) : formatCount(highest)}`;
      add(
        "counter",
        index,
        { title: "Counters" },
        { title: name, note, canFold: false, height: COUNTER_PIXELS },
      );
    });
    return lines;
  });
}

export const isTrack = (each: Line) => each.kind === "row" || each.kind === "counter";

export function stackLines(all: readonly Line[], { toggled, pinned, filter }: Choices): Stack {
  const folded = new Set(
    all.filter((each) => each.startsFolded !== toggled.has(each.key)).map(({ key }) => key),
  );
  const words = filter.toLowerCase().split(/\s+/);
  const passes = (each: Line) =>
    words.every((word) => `${each.context} ${each.title}`.toLowerCase().includes(word));
  const tracks = all.filter((each) => isTrack(each) && !pinned.has(each.key) && passes(each));
  const kept = new Set(tracks.flatMap((each) => [each.key, ...each.within]));
  const hasSteps = all.some(({ host }) => host.steps.length > 0);
  const rulerHeight = TICKS_PIXELS + (hasSteps ? STEPS_PIXELS : 0);

  let bottom = rulerHeight;
  const place = (each: Line): Line => {
    const isFolded = folded.has(each.key);
    const levels = isFolded ? Math.min(each.levels, 1) : each.levels;
    const height = each.kind === "row" ? levels * LEVEL_PIXELS + 2 * ROW_PADDING : each.height;
    bottom += height;
    return {
      ...each,
      isFolded,
      isPinned: pinned.has(each.key),
      levels,
      height,
      top: bottom - height,
    };
  };
  const fixed = all.filter((each) => isTrack(each) && pinned.has(each.key)).map(place);
  const fixedHeight = bottom;
  const scrolling = all
    .filter((each) => kept.has(each.key) && !each.within.some((key) => folded.has(key)))
    .map(place);
  return { lines: [...fixed, ...scrolling], rulerHeight, fixedHeight, height: bottom };
}

export function holdsLevel(each: Line, level: number): boolean {
  return level >= each.firstLevel && level < each.firstLevel + each.levels;
}

export function levelTop(each: Line, level: number): number {
  return each.top + ROW_PADDING + (level - each.firstLevel) * LEVEL_PIXELS;
}
