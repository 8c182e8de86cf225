import { group } from "d3-array";
import { useCallback, useMemo, useState } from "preact/hooks";
import { Choice } from "../components/controls";
import { Swatch } from "../components/states";
import { type Fields, tableIn } from "../data/types";
import { formatShare, formatTime } from "../format";
import { useLoaded } from "../hooks";
import { PARTS } from "../palette";
import { linkToPlaces, placeOf } from "../timeline/links";
import { columns } from "./columns";
import { Card, Legend } from "./parts";
import { Plot } from "./plot";
import type { ChartProps } from "./registry";
import { hostOf, rowsIn } from "./rows";
import type { Tip } from "./tips";

const STACK = PARTS.map((part) => ({ ...part, column: `${part.name}_us` }));

/** In the table, `other_us` holds three parts that have columns of their own. */
function withPartsApart(step: Fields): Fields {
  const named = Number(step.queued_us) + Number(step.loading_us) + Number(step.profiler_us);
  return { ...step, other_us: Math.max(Number(step.other_us) - named, 0) };
}

function tipOf(step: Fields): Tip {
  const whole = Number(step.duration_us);
  const parts = STACK.filter(({ column }) => step[column]).map(({ column, label, colour }) => (
    <>
      <Swatch colour={colour} /> {label}: {formatTime(Number(step[column]))} (
      {formatShare(Number(step[column]) / whole)})
    </>
  ));
  const hint = <span class="quiet">Click to see it in the timeline</span>;
  return [
    `Step ${step.step}${step.kind ? ` (${step.kind})` : ""}: ${formatTime(whole)}`,
    ...parts,
    hint,
  ];
}

function linkOf({ file, start_us, duration_us }: Fields): string {
  const end_us = Number(start_us) + Number(duration_us);
  return linkToPlaces([placeOf({ file, start_us, end_us })]);
}

function Steps({ rows }: { rows: readonly Fields[] }) {
  const parts = useMemo(
    () => STACK.filter(({ column }) => rows.some((row) => row[column])),
    [rows],
  );
  const draw = useCallback(
    (pixels: number) =>
      columns(pixels, { rows, name: "step", total: "duration_us", parts, tipOf, linkOf }),
    [rows, parts],
  );
  return (
    <>
      <Plot label="Each step's parts, stacked" height={200} draw={draw} />
      <Legend keys={parts} />
    </>
  );
}

export function StepChart({ run, result, options }: ChartProps) {
  const { value: hosts } = useLoaded(JSON.stringify(options), async () => {
    const source = tableIn(result, "steps") ? result : await run.result("steps", options);
    return group(rowsIn(source, "steps").map(withPartsApart), hostOf);
  });
  const [chosen, choose] = useState("");
  const names = [...(hosts?.keys() ?? [])];
  const host = names.includes(chosen) ? chosen : names[0];
  const steps = hosts?.get(host ?? "");
  if (!steps) return null;
  const tools = names.length > 1 && (
    <Choice label="Host" names={names} chosen={host} choose={choose} />
  );
  return (
    <Card title="Every step" kind="steps" tools={tools}>
      <Steps rows={steps} />
    </Card>
  );
}
