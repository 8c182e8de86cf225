import { useMemo } from "preact/hooks";
import { type Changes, type Params, selectionOf } from "../address";
import { Failure, Progress, Warnings } from "../components/states";
import type { Run } from "../data/source";
import type { EventPlace, Layout, Query, Span } from "../data/timeline_types";
import type { Place } from "../data/types";
import { countOf } from "../format";
import { useLoaded, useShortcuts } from "../hooks";
import type { PageProps } from "../pages/registry";
import { useCriticalPath } from "./critical_path";
import { EventFacts, Panel, RangePanel } from "./details";
import type { Drag } from "./gestures";
import { allLines, holdsLevel, type Line, levelTop, type Stack, stackLines } from "./lines";
import { placesIn } from "./links";
import { Minimap } from "./minimap";
import {
  findEvent,
  joinKeys,
  keysIn,
  nameEvent,
  type Range,
  rangeOver,
  shiftOf,
  useRange,
} from "./names";
import { isOn } from "./paint_overlay";
import type { Target } from "./scene";
import { NO_SEARCH, SearchBox } from "./search_box";
import { printSpan, revealing, spanOf, widened } from "./spans";
import { Stage } from "./stage";
import { useView, type View } from "./use_view";

const NOTHING: Changes = { event: "", range: "", on: "", step: "", within: "" };

/** Other pages give each place in its own file's time. */
function onAxis(layout: Layout, places: readonly Place[]): Place[] {
  return places.map((place) => {
    const shift = shiftOf(layout, place.file);
    return { ...place, start_us: place.start_us + shift, end_us: place.end_us + shift };
  });
}

function spanAround(places: readonly Place[]): Span | undefined {
  if (places.length === 0) return undefined;
  const start = places.reduce((least, place) => Math.min(least, place.start_us), Infinity);
  return { start, end: places.reduce((most, place) => Math.max(most, place.end_us), start) };
}

/** The selected steps, or else a step of the usual length, or else all that was recorded. */
function usualSpan({ hosts, chosen_steps, excerpt, end_us }: Layout): Span {
  if (excerpt) return { start: excerpt.opening[0], end: excerpt.opening[1] };
  const steps = hosts[0]?.steps ?? [];
  const byLength = steps.toSorted((a, b) => a[2] - a[1] - (b[2] - b[1]));
  const middle = (steps.length - 1) >> 1;
  const shown = chosen_steps
    ? steps.filter(([n]) => chosen_steps[0] <= n && n <= chosen_steps[1])
    : byLength.slice(middle, middle + 1);
  const [first, last] = [shown[0], shown.at(-1)];
  if (first && last) return widened({ start: first[1], end: last[2] }, 0.05);
  // A profiler's own span can be many times longer than all that it recorded.
  return { start: 0, end: hosts.reduce((most, host) => Math.max(most, host.end_us), 0) || end_us };
}

function useSpans(layout: Layout, marks: readonly Place[]) {
  return useMemo(() => {
    const whole = { start: layout.start_us, end: Math.max(layout.end_us, layout.start_us + 1) };
    const marked = spanAround(marks);
    return { whole, opening: marked ? widened(marked, 0.25) : usualSpan(layout) };
  }, [layout, marks]);
}

/** Where in the stack the selected event is, or else the first marked place. */
function toReveal(layout: Layout, stack: Stack, selected?: EventPlace, mark?: Place) {
  const line = stack.lines.find((each) =>
    selected ? holdsLevel(each, selected.level) : mark && isOn({ layout }, each, mark),
  );
  if (!line || line.isPinned) return undefined;
  return selected ? levelTop(line, selected.level) : line.top;
}

/** The changes that bring a level out from under folds and the filter. */
function uncovering(all: readonly Line[], stack: Stack, params: Params, level: number): Changes {
  const row = all.find((each) => holdsLevel(each, level));
  if (!row || stack.lines.some((each) => holdsLevel(each, level))) return {};
  const toggled = keysIn(params.fold);
  for (const { key, startsFolded } of all.filter(
    (each) => each === row || row.within.includes(each.key),
  )) {
    if (startsFolded) toggled.add(key);
    else toggled.delete(key);
  }
  return { fold: joinKeys(toggled), tracks: "" };
}

function queryOf(layout: Layout, params: Params, range?: Range): Query {
  const { find, of, row, within: side } = params;
  const isOnSide = (index: number) =>
    ["stream", "core"].includes(`${layout.rows[index]?.role}`) === (side === "device");
  const within =
    side && range ? { span: range.span, rows: range.rows.filter(isOnSide) } : undefined;
  return { ...selectionOf(params), find, of, row, within };
}

function ExcerptNotice({ layout, view }: { layout: Layout; view: View }) {
  if (!layout.excerpt) return null;
  const { steps, opening } = layout.excerpt;
  const numbers = steps.length > 1 ? `${steps[0]} to ${steps.at(-1)}` : `${steps[0]}`;
  return (
    <p class="banner" role="status">
      To stay small, this file's timeline is cut to{" "}
      <button
        type="button"
        class="link"
        onClick={() => view.commit({}, { start: opening[0], end: opening[1] })}
      >
        {steps.length > 0
          ? `${countOf(steps.length, "typical step")} (${numbers})`
          : "a short stretch"}
      </button>{" "}
      and the findings' evidence; the rest is grey. The other pages count every event, and{" "}
      <code>opscope serve</code> shows them all.
    </p>
  );
}

function TrackTools({ all, view, params }: { all: readonly Line[]; view: View; params: Params }) {
  const groups = all
    .filter((line) => line.kind === "group" && !line.startsFolded)
    .map(({ key }) => key);
  const set = (changes: Changes) => view.commit(changes, undefined, "replace");
  return (
    <div class="track-tools">
      <input
        aria-label="Filter tracks"
        placeholder="Filter tracks"
        value={params.tracks ?? ""}
        onInput={(event) => set({ tracks: event.currentTarget.value })}
      />
      <button type="button" onClick={() => set({ fold: params.fold ? "" : joinKeys(groups) })}>
        {params.fold ? "Unfold" : "Fold all"}
      </button>
    </div>
  );
}

function Timeline({ run, layout, params }: { run: Run; layout: Layout; params: Params }) {
  const source = run.timeline;
  const path = useCriticalPath(run, params);
  const marks = useMemo(
    () => onAxis(layout, placesIn(run, params.marks)),
    [run, layout, params.marks],
  );
  const pathPlaces = useMemo(() => onAxis(layout, path.places), [layout, path.places]);
  const pointedTo = marks.length > 0 ? marks : pathPlaces;
  const { whole, opening } = useSpans(layout, pointedTo);
  const view = useView(params, whole, opening);
  const all = useMemo(() => allLines(layout, run.outline.files), [run, layout]);
  const stack = useMemo(
    () =>
      stackLines(all, {
        toggled: keysIn(params.fold),
        pinned: keysIn(params.pin),
        filter: params.tracks ?? "",
      }),
    [all, params.fold, params.pin, params.tracks],
  );
  const details = useLoaded(params.event ?? "", () =>
    params.event ? source.details(findEvent(layout, all, params.event)) : undefined,
  );
  const selected = params.event ? details.value : undefined;
  const range = useRange(layout, all, params);
  const query = queryOf(layout, params, range);
  // A link that gives no view leads to a match: of a table's row, the longest.
  const isLed = params.seek || (!params.t && (query.find || query.of));
  const seek = isLed ? (query.of || params.seek ? "longest" : "next") : undefined;

  const show = (
    event: EventPlace,
    mode?: "push" | "replace",
    span = revealing(view.span, spanOf(event)),
  ) => {
    const changes = {
      event: nameEvent(layout, all, event),
      seek: "",
      y: "",
      ...uncovering(all, stack, params, event.level),
    };
    // A search inside a range keeps that range, to go back to.
    view.commit(query.within ? changes : { ...NOTHING, ...changes }, span, mode);
  };
  const select = ({ span, keys }: Drag) =>
    view.commit({ ...NOTHING, range: printSpan(span), on: joinKeys(keys) });
  const close = () => {
    if (params.event || params.range)
      view.commit(params.event && query.within ? { event: "" } : NOTHING);
  };
  const pick = (target?: Target) => {
    if (target?.kind === "slice") {
      // If the server is gone, the stage says so.
      return source
        .summary(target.slice.event)
        .then((event) => show(event, "push", view.span), close);
    }
    if (target?.kind !== "step") return close();
    const [step, start, end] = target.step;
    const host = all.find((line) => line.kind === "host" && line.host === target.host);
    return view.commit({ ...NOTHING, range: `${start},${end}`, step: `${step}`, on: host?.key });
  };
  const zoom = () => {
    const span = selected ? spanOf(selected) : (range?.span ?? spanAround(pointedTo));
    if (span) view.commit({}, widened(span, 0.15));
  };
  const toggle = (list: "fold" | "pin", key: string) => {
    const keys = keysIn(params[list]);
    if (!keys.delete(key)) keys.add(key);
    view.commit({ [list]: joinKeys(keys) }, undefined, "replace");
  };
  useShortcuts(({ key }) => {
    const arrow = selected?.arrows.find(({ incoming }) => key === (incoming ? "[" : "]"));
    if (arrow) show(arrow);
    if (key === "f") zoom();
    if (key === "0") view.commit({}, whole);
    if (key === "Escape")
      view.commit(params.event || params.range ? NOTHING : { marks: "", path: "", ...NO_SEARCH });
  });

  return (
    <main class="timeline">
      <ExcerptNotice {...{ layout, view }} />
      {path.isWanted && (
        <p class="banner" role="status">
          {path.caption}
        </p>
      )}
      <div class="tools">
        <TrackTools {...{ all, view, params }} />
        <SearchBox
          {...{ source, view, query, seek, show, selected }}
          limit={query.of ? `of ${params.title}` : query.within ? "in the range" : ""}
        />
        <span class="quiet hint">
          {countOf(layout.events, "event")}
          {layout.hosts.length > 1 &&
            layout.files.every(([, , shift]) => shift === 0) &&
            ", each host on its own clock"}{" "}
          · WASD or Ctrl + wheel to zoom, Shift + drag to pan
        </span>
        <button
          type="button"
          aria-pressed={path.isWanted}
          onClick={() =>
            view.commit(
              path.isWanted ? { path: "" } : { path: "critical", marks: "", t: "", y: "" },
            )
          }
        >
          Critical path
        </button>
        <button type="button" title="0" onClick={() => view.commit({}, whole)}>
          Show all
        </button>
      </div>
      <Minimap {...{ layout, view }} />
      <Stage
        {...{ source, layout, stack, view, query, pick, select, toggle }}
        overlay={{ selected, range, marks, path: pathPlaces }}
        reveal={details.loading ? undefined : toReveal(layout, stack, selected, pointedTo[0])}
        rangeOf={({ span, keys }) => rangeOver(layout, all, span, keys)}
        zoomToSelection={zoom}
      />
      {(selected || details.error) && (
        <Panel title={selected?.caption ?? "No such event"} {...{ zoom, close }}>
          {selected ? (
            <EventFacts event={selected} {...{ layout, show }} />
          ) : (
            details.error && <Failure error={details.error} retry={details.retry} />
          )}
        </Panel>
      )}
      {range && !params.event && <RangePanel {...{ source, layout, range, params, zoom, close }} />}
    </main>
  );
}

/** What was skipped or repaired in reading is missing from the picture too. */
function RunWarnings({ run }: { run: Run }) {
  const { value } = useLoaded(run.version, () => run.result("info", {}));
  return <Warnings warnings={value?.notes.warnings ?? []} />;
}

export function TimelinePage({ run, params }: PageProps) {
  const selection = selectionOf(params);
  const answer = useLoaded(JSON.stringify(selection), () => run.timeline.layout(selection));
  const layout = answer.loading ? undefined : answer.value;
  if (!layout)
    return <Progress answer={{ ...answer, value: undefined }} text="Arranging the events" />;
  return (
    <>
      <RunWarnings run={run} />
      <Timeline {...{ run, layout, params }} />
    </>
  );
}
