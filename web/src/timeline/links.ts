// How other pages lead to the timeline.
import { linkTo } from "../address";
import { hostOf } from "../charts/rows";
import type { Run } from "../data/source";
import type { Fields, Place } from "../data/types";

const LONGEST_TITLE = 60;

export const hasTimeline = (run: Run) => !run.outline.without_data.includes("timeline");

function fileNamed(run: Run, name: string): number | null {
  const found = Object.entries(run.outline.files).find(([, each]) => each === name);
  return found ? Number(found[0]) : null;
}

/** Of a row with `start_us`, and `end_us` or `duration_us`, and a `file` or else a host or rank. */
export function placeOf(run: Run, row: Fields): Place {
  const { file, track, start_us, end_us = Number(start_us) + Number(row.duration_us) } = row;
  return {
    file: typeof file === "number" ? file : fileNamed(run, hostOf(row)),
    track: typeof track === "number" ? track : null,
    start_us: Number(start_us),
    end_us: Number(end_us),
  };
}

/** Shows the places, and outlines each. */
export function linkToPlaces(run: Run, places: readonly Place[]): string {
  const texts = places.map((p) =>
    [p.start_us, p.end_us, p.track, run.outline.files[p.file ?? -1]].join(":"),
  );
  return linkTo("timeline", { marks: texts.join("|") });
}

export function placesIn(run: Run, marks = ""): Place[] {
  return marks.split("|").flatMap((text) => {
    const [start, end, track, ...name] = text.split(":");
    const [start_us, end_us] = [Number(start), Number(end)];
    const place = {
      file: fileNamed(run, name.join(":")),
      track: track ? Number(track) : null,
      start_us,
      end_us,
    };
    return Number.isFinite(start_us + end_us) ? place : [];
  });
}

/** To the events that a row counts, which the timeline asks for by the row's id. */
export function linkToEventsOf(row: Fields): string | undefined {
  const { $link, $row, short_name, name, op, first_op, path, phase, kind, type } = row;
  const title = `${short_name ?? name ?? op ?? first_op ?? path ?? phase ?? kind ?? type}`.slice(
    0,
    LONGEST_TITLE,
  );
  return $row ? linkTo("timeline", { of: `${$link}`, row: `${$row}`, title }) : undefined;
}

export function linkOfRow(run: Run, row: Fields): string | undefined {
  const isPlace =
    typeof row.start_us === "number" && typeof (row.end_us ?? row.duration_us) === "number";
  return isPlace ? linkToPlaces(run, [placeOf(run, row)]) : linkToEventsOf(row);
}
