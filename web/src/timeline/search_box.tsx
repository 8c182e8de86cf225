import { useEffect, useLayoutEffect, useState } from "preact/hooks";
import type { TimelineSource } from "../data/source";
import {
  type Cursor,
  type EventPlace,
  type Hit,
  isSearch,
  type Query,
  type Way,
} from "../data/timeline_types";
import { formatCount } from "../format";
import { useLatest, useLoaded, useShortcuts } from "../hooks";
import type { View } from "./use_view";

/** Typing has paused after this long. */
const PAUSE_MS = 200;

export const NO_SEARCH = { find: "", of: "", row: "", title: "", within: "" };

interface Props {
  source: TimelineSource;
  view: View;
  query: Query;
  /** A link has asked for a match. */
  seek?: Way;
  /** What else limits the search, in words. */
  limit: string;
  show(event: EventPlace, mode?: "push" | "replace"): void;
  selected?: EventPlace;
}

function describe(count: number, hit?: Hit): string {
  if (count === 0) return "No match";
  if (hit?.number) return `${formatCount(hit.number)} of ${formatCount(count)}`;
  return `${formatCount(count)} ${count === 1 ? "match" : "matches"}`;
}

export function SearchBox({ source, view, query, seek, limit, show, selected }: Props) {
  const [text, setText] = useState(query.find ?? "");
  const [own] = useState<{ timer: number; steps: Promise<unknown>; at?: EventPlace }>({
    timer: 0,
    steps: Promise.resolve(),
  });
  const latest = useLatest({ view, show, selected });
  useLayoutEffect(() => setText(query.find ?? ""), [query.find]);
  useLayoutEffect(() => () => clearTimeout(own.timer), [own]);
  useLayoutEffect(() => {
    own.at = selected;
  }, [own, selected]);

  // Just before the selection, the next match is the selection itself if it is one.
  const from: Cursor = selected
    ? { start_us: selected.start_us, id: selected.id - 1 }
    : { start_us: view.whole.start, id: -1 };
  const { value: hit, loading } = useLoaded(JSON.stringify([query, from, seek]), () =>
    isSearch(query) ? source.search(query, from, seek ?? "next") : undefined,
  );
  useEffect(() => {
    if (seek && !loading && hit?.event) latest.current.show(hit.event, "replace");
  }, [seek, loading, hit, latest]);

  const apply = (find: string) => {
    clearTimeout(own.timer);
    if (find !== (query.find ?? ""))
      latest.current.view.commit({ ...NO_SEARCH, find }, undefined, "replace");
  };
  // Each waits for the last, so that quick presses all count.
  const step = (backwards: boolean) => {
    apply(text);
    const asked =
      text === (query.find ?? "") ? query : { ...query, find: text, of: "", within: undefined };
    if (!isSearch(asked)) return;
    const next = async () => {
      const { start_us = latest.current.view.span.start, id = -1 } = own.at ?? {};
      const { event } = await source.search(asked, { start_us, id }, backwards ? "back" : "next");
      own.at = event ?? own.at;
      if (event) latest.current.show(event);
    };
    // The stage says so when the server fails.
    own.steps = own.steps.then(next).catch(() => undefined);
  };
  useShortcuts((event) => event.key.toLowerCase() === "n" && step(event.shiftKey));

  return (
    <search class="search">
      <input
        type="search"
        aria-label="Search events"
        placeholder="Search events"
        title="Part of a name; or exactly op:NAME, type:NAME, name:NAME or scope:PATH"
        spellcheck={false}
        value={text}
        onInput={({ currentTarget: { value } }) => {
          setText(value);
          clearTimeout(own.timer);
          own.timer = setTimeout(() => apply(value), PAUSE_MS);
        }}
        onKeyDown={(event) => {
          if (event.key === "Enter") step(event.shiftKey);
          if (event.key !== "Escape") return;
          event.preventDefault();
          document.querySelector<HTMLElement>(".tracks")?.focus();
        }}
      />
      <button
        type="button"
        aria-label="Previous match"
        disabled={!text && !isSearch(query)}
        onClick={() => step(true)}
      >
        ‹
      </button>
      <button
        type="button"
        aria-label="Next match"
        disabled={!text && !isSearch(query)}
        onClick={() => step(false)}
      >
        ›
      </button>
      <output class="quiet">
        {isSearch(query) &&
          hit &&
          describe(hit.count, hit.event?.id === selected?.id ? hit : undefined)}
      </output>
      {limit && (
        <button
          type="button"
          class="chip"
          title="Show all events again"
          onClick={() => view.commit(NO_SEARCH)}
        >
          <span>{limit}</span> ✕
        </button>
      )}
    </search>
  );
}
