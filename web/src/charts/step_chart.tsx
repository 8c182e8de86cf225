import { group } from "d3-array";
import { Fragment } from "preact";
import { useCallback, useMemo } from "preact/hooks";
import { Swatch } from "../components/states";
import type { Run } from "../data/source";
import { type Fields, tableIn } from "../data/types";
import { countOf, formatShare, formatTime } from "../format";
import { useLoaded } from "../hooks";
import { PARTS } from "../palette";
import { linkOfRow } from "../timeline/links";
import { columns } from "./columns";
import { Card, hostChoice, Legend } from "./parts";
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

function Steps({ run, rows }: { run: Run; rows: readonly Fields[] }) {
  const parts = useMemo(
    () => STACK.filter(({ column }) => rows.some((row) => row[column])),
    [rows],
  );
  const draw = useCallback(
    (pixels: number) =>
      columns(pixels, {
        rows,
        name: "step",
        total: "duration_us",
        parts,
        tipOf,
        linkOf: (row) => linkOfRow(run, row),
      }),
    [run, rows, parts],
  );
  return (
    <>
      <Plot label="Each step's parts, stacked" height={200} draw={draw} />
      <Legend keys={parts} />
    </>
  );
}

export function StepChart({ run, result, options, params }: ChartProps) {
  const { value: hosts } = useLoaded(JSON.stringify(options), async () => {
    const source = tableIn(result, "steps") ? result : await run.result("steps", options);
    return group(
      rowsIn(source, "steps").map(withPartsApart),
      hostOf,
      ({ kind }) => `${kind ?? ""}`,
    );
  });
  const { host, tools } = hostChoice([...(hosts?.keys() ?? [])], params);
  const steps = hosts?.get(host);
  if (!steps) return null;
  return (
    <Card title="Every step" kind="steps" tools={tools}>
      {/* A prefill would dwarf the decode steps, so each kind has a scale of its own. */}
      {[...steps].map(([kind, rows]) => (
        <Fragment key={kind}>
          {steps.size > 1 && (
            <h3>
              {kind || "other"}: {countOf(rows.length, "step")}
            </h3>
          )}
          <Steps {...{ run, rows }} />
        </Fragment>
      ))}
    </Card>
  );
}
