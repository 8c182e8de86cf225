// The critical path has too many pieces for an address, so the address only asks for it.
import { group } from "d3-array";
import { useMemo } from "preact/hooks";
import { type Params, selectionOf } from "../address";
import { rowsIn } from "../charts/rows";
import type { Run } from "../data/source";
import type { Fields, Place } from "../data/types";
import { useLoaded } from "../hooks";
import { placeOf } from "./links";

interface CriticalPath {
  isWanted: boolean;
  /** In order within each file. Neighbours on one track are joined. */
  places: readonly Place[];
  /** What the places are, or why there are none. */
  caption: string;
}

/** A nanosecond: less than that between two pieces is rounding. */
const TOUCHING_US = 1e-3;

function joined(run: Run, spans: readonly Fields[]): Place[] {
  const runs: Place[] = [];
  const latestTracks = new Map<string, Place["track"]>();
  for (const span of spans) {
    // A gap between events has no track, and stays on the last one of its side.
    const [place, side] = [placeOf(run, span), `${span.file} ${span.side}`];
    place.track ??= latestTracks.get(side) ?? null;
    latestTracks.set(side, place.track);
    const last = runs.at(-1);
    const isSameTrack = last?.file === place.file && last.track === place.track;
    if (isSameTrack && place.start_us - last.end_us < TOUCHING_US) last.end_us = place.end_us;
    else runs.push(place);
  }
  return runs;
}

export function useCriticalPath(run: Run, params: Params): CriticalPath {
  const isWanted = params.path === "critical";
  // A step that was clicked on the ruler comes before those of the selection.
  const { match, ...scope }: Params = {
    ...selectionOf(params),
    ...(params.step && { steps: params.step }),
  };
  const { value, error, loading } = useLoaded(JSON.stringify([isWanted, scope]), async () =>
    isWanted ? rowsIn(await run.result("whatif", scope), "critical_spans") : undefined,
  );
  const spans = isWanted && !loading ? value : undefined;
  return useMemo(() => {
    const places = joined(run, spans ?? []);
    const steps = [...group(spans ?? [], ({ step }) => step).keys()].filter((n) => n !== null);
    const isChosen = `${steps}` === scope.steps;
    const among = scope.steps && run.get ? `steps ${scope.steps}` : "all";
    const which = `step ${steps.join(" or ")}${isChosen ? "" : `, ${steps.length > 1 ? "each host's" : "the"} median of ${among}`}`;
    const found =
      places.length > 0
        ? `The line follows the critical path of ${steps.length > 0 ? which : "the run"}. Speeding up other work saves no time.`
        : "This profile has no critical path to show.";
    const caption = error?.message ?? (spans ? found : "Finding the critical path…");
    return { isWanted, places, caption };
  }, [run, isWanted, spans, error]);
}
