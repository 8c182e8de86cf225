import { useMemo } from "preact/hooks";
import { type Changes, fromRanges, type Params, toRanges } from "../address";
import { Failure, Waiting, Warnings } from "../components/states";
import type { Run, TimelineSource } from "../data/source";
import type { EventPlace, Layout, Span } from "../data/timeline_types";
import type { Place } from "../data/types";
import { countOf } from "../format";
import { useLoaded, useShortcuts } from "../hooks";
import type { PageProps } from "../pages/registry";
import { type CriticalPath, useCriticalPath } from "./critical_path";
import { EventFacts, Panel, RangePanel } from "./details";
import { allLines, holdsLevel, type Line, levelTop, type Stack, stackLines } from "./lines";
import { placesIn } from "./links";
import { Minimap } from "./minimap";
import { isOn, type Range } from "./paint_overlay";
import type { Target } from "./scene";
import { SearchBox } from "./search_box";
import { parseSpan, printSpan, revealing, spanOf, widened } from "./spans";
import { Stage } from "./stage";
import { useView, type View } from "./use_view";

const NOTHING: Changes = { event: "", range: "", rows: "" };

const keysIn = (text = "") => new Set(text.split(",").filter(Boolean));

/** Other pages give each place in its own file's time. */
function onAxis(layout: Layout, places: readonly Place[]): Place[] {
  const shifts = new Map(layout.files.map(([file, , shift]) => [file, shift]));
  return places.map((place) => {
    const shift = shifts.get(place.file ?? -1) ?? 0;
    return { ...place, start_us: place.start_us + shift, end_us: place.end_us + shift };
  });
}

function spanAround(places: readonly Place[]): Span | undefined {
  if (places.length === 0) return undefined;
  const start = places.reduce((least, place) => Math.min(least, place.start_us), Infinity);
  return { start, end: places.reduce((most, place) => Math.max(most, place.end_us), start) };
}

function useSpans(layout: Layout, marks: readonly Place[]) {
  return useMemo(() => {
    const whole = { start: layout.start_us, end: Math.max(layout.end_us, layout.start_us + 1) };
    // A profiler's own span can be many times longer than all that it recorded.
    const recorded =
      layout.hosts.reduce((most, host) => Math.max(most, host.end_us), 0) || whole.end;
    const [start = 0, end = recorded] = layout.excerpt?.opening ?? [];
    const marked = spanAround(marks);
    return { whole, opening: marked ? widened(marked, 0.25) : { start, end } };
  }, [layout, marks]);
}

/** Where in the stack the selection is, or else the first marked place. */
function toReveal(
  layout: Layout,
  stack: Stack,
  params: Params,
  selected?: EventPlace,
  mark?: Place,
) {
  const line = stack.lines.find((each) =>
    selected
      ? holdsLevel(each, selected.level)
      : mark && !params.event && isOn({ layout }, each, mark),
  );
  if (!line || line.isPinned) return undefined;
  return selected
    ? { key: `${selected.id}`, top: levelTop(line, selected.level) }
    : { key: `${params.marks}`, top: line.top };
}

/** The changes that bring a level out from under folds and the filter. */
function uncovering(all: readonly Line[], stack: Stack, params: Params, level: number): Changes {
  const row = all.find((each) => holdsLevel(each, level));
  if (!row || stack.lines.some((each) => holdsLevel(each, level))) return {};
  const folded = [...keysIn(params.fold)].filter(
    (key) => key !== row.key && !row.within.includes(key),
  );
  return { fold: folded.join(","), tracks: "" };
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
  const groups = all.filter(({ kind }) => kind === "group").map(({ key }) => key);
  const set = (changes: Changes) => view.commit(changes, undefined, "replace");
  return (
    <div class="track-tools">
      <input
        aria-label="Filter tracks"
        placeholder="Filter tracks"
        value={params.tracks ?? ""}
        onInput={(event) => set({ tracks: event.currentTarget.value })}
      />
      <button type="button" onClick={() => set({ fold: params.fold ? "" : groups.join(",") })}>
        {params.fold ? "Unfold" : "Fold all"}
      </button>
    </div>
  );
}

function useSelection(source: TimelineSource, layout: Layout, params: Params) {
  const details = useLoaded(params.event ?? "", () =>
    params.event ? source.details(Number(params.event)) : undefined,
  );
  const range = useMemo((): Range | undefined => {
    const span = parseSpan(params.range);
    return (
      span && { span, rows: params.rows ? fromRanges(params.rows, layout.rows.length) : undefined }
    );
  }, [params.range, params.rows, layout]);
  return { selected: params.event ? details.value : undefined, failure: details.error, range };
}

function Timeline({
  source,
  layout,
  params,
  path,
}: {
  source: TimelineSource;
  layout: Layout;
  path: CriticalPath;
  params: Params;
}) {
  const marks = useMemo(() => onAxis(layout, placesIn(params.marks)), [layout, params.marks]);
  const pathPlaces = useMemo(() => onAxis(layout, path.places), [layout, path.places]);
  const pointedTo = marks.length > 0 ? marks : pathPlaces;
  const { whole, opening } = useSpans(layout, pointedTo);
  const view = useView(params, whole, opening);
  const all = useMemo(() => allLines(layout), [layout]);
  const stack = useMemo(
    () =>
      stackLines(all, {
        folded: keysIn(params.fold),
        pinned: keysIn(params.pin),
        filter: params.tracks ?? "",
      }),
    [all, params.fold, params.pin, params.tracks],
  );
  const { selected, failure, range } = useSelection(source, layout, params);
  const query = { find: params.find ?? "", side: params.side ?? "" };

  const show = (event: EventPlace, mode?: "push" | "replace") => {
    const changes = {
      ...NOTHING,
      event: `${event.id}`,
      ...uncovering(all, stack, params, event.level),
    };
    view.commit(changes, revealing(view.span, spanOf(event)), mode);
  };
  const select = ({ span, rows }: Range) =>
    view.commit({ ...NOTHING, range: printSpan(span), rows: rows && toRanges(rows) });
  const close = () => (params.event || params.range) && view.commit(NOTHING);
  const pick = (target?: Target) => {
    if (target?.kind === "slice")
      return view.commit({ ...NOTHING, event: `${target.slice.event}` });
    if (target?.kind !== "step") return close();
    const [, start, end] = target.step;
    const own = layout.rows.flatMap((row, i) =>
      row.participant === target.host.participant ? [i] : [],
    );
    return view.commit({
      ...NOTHING,
      range: `${start},${end}`,
      rows: layout.hosts.length > 1 ? toRanges(own) : "",
    });
  };
  const zoom = () => {
    const span = selected ? spanOf(selected) : (range?.span ?? spanAround(pointedTo));
    if (span) view.commit({}, widened(span, 0.15));
  };
  const toggle = (list: "fold" | "pin", key: string) => {
    const keys = keysIn(params[list]);
    if (!keys.delete(key)) keys.add(key);
    view.commit({ [list]: [...keys].join(",") }, undefined, "replace");
  };
  useShortcuts(({ key }) => {
    const arrow = selected?.arrows.find(({ incoming }) => key === (incoming ? "[" : "]"));
    if (arrow) show(arrow);
    if (key === "f") zoom();
    if (key === "0") view.commit({}, whole);
    if (key === "Escape")
      view.commit(
        params.event || params.range ? NOTHING : { marks: "", path: "", find: "", side: "" },
      );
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
          {...{ source, view, query, show, selected }}
          wantsFirst={Boolean(params.find && !params.t)}
        />
        <span class="quiet hint">
          {countOf(layout.events, "event")}
          {layout.hosts.length > 1 && ", each host on its own clock"} · WASD or Ctrl + wheel to
          zoom, Shift + drag to pan
        </span>
        <button
          type="button"
          aria-pressed={path.isWanted}
          onClick={() =>
            view.commit(path.isWanted ? { path: "" } : { path: "critical", marks: "", t: "" })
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
        reveal={toReveal(layout, stack, params, selected, pointedTo[0])}
        zoomToSelection={zoom}
      />
      {(selected || failure) && (
        <Panel title={selected?.caption ?? "No such event"} {...{ zoom, close }}>
          {selected ? (
            <EventFacts event={selected} {...{ layout, show }} />
          ) : (
            failure && <Failure error={failure} />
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
  const { value: layout, error } = useLoaded(run.version, () => run.timeline.layout());
  const path = useCriticalPath(run, params);
  if (error) return <Failure error={error} />;
  if (!layout) return <Waiting text="Arranging the events" />;
  return (
    <>
      <RunWarnings run={run} />
      <Timeline source={run.timeline} {...{ layout, params, path }} />
    </>
  );
}
