import { useCallback, useMemo } from "preact/hooks";
import { columns } from "../charts/columns";
import { Card } from "../charts/parts";
import { Plot } from "../charts/plot";
import { mostOf, rowsIn } from "../charts/rows";
import { Swatch } from "../components/states";
import type { Cell, Fields, Result } from "../data/types";
import { countOf, formatCell, formatChange, formatTime } from "../format";
import { Bar, Elided } from "../table/cells";

const BEFORE = "var(--before)";
const AFTER = "var(--accent)";

function ComparedRow({ row, full }: { row: Fields; full: number }) {
  const unit = row.unit === "bytes" ? "bytes" : "us";
  const [low, high] = [row.change_low_share, row.change_high_share];
  return (
    <tr>
      <th scope="row" title={`${row.label}`}>
        <div>
          <Elided text={`${row.label}`} />
          {row.note && <span class="quiet note">{row.note}</span>}
        </div>
      </th>
      <td class="pair">
        <Bar share={Number(row.before) / full} colour={BEFORE} />
        <Bar share={Number(row.after) / full} colour={AFTER} />
      </td>
      <td class="number">{formatCell(row.before ?? null, unit)}</td>
      <td class="number">{formatCell(row.after ?? null, unit)}</td>
      <td class="number">{formatChange(row.change_share)}</td>
      <td class="number quiet">
        {typeof low === "number" ? `${formatChange(low)} to ${formatChange(high)}` : "–"}
      </td>
      <td>
        <span class="verdict" data-verdict={row.verdict}>
          {row.verdict}
        </span>
      </td>
    </tr>
  );
}

interface ComparisonProps {
  title: string;
  subject: string;
  /** As in the table `summary`, perhaps with a `note`. */
  rows: readonly Fields[];
}

/** Paired bars, on one scale for each unit. */
export function Comparison({ title, subject, rows }: ComparisonProps) {
  const fullBar = (unit?: Cell) =>
    Math.max(
      ...rows.flatMap((row) => (row.unit === unit ? [row.before, row.after].map(Number) : [])),
    );
  return (
    <section class="card comparison" aria-label={title}>
      <h2>{title}</h2>
      <table>
        <thead>
          <tr>
            <th class="subject">{subject}</th>
            <th aria-label="Before and after as bars" />
            <th class="number">
              <Swatch colour={BEFORE} /> before
            </th>
            <th class="number">
              <Swatch colour={AFTER} /> after
            </th>
            <th class="number">change</th>
            <th class="number interval">interval</th>
            <th class="outcome">verdict</th>
          </tr>
        </thead>
        <tbody>
          {rows.map((row, i) => (
            <ComparedRow key={`${i}`} row={row} full={fullBar(row.unit)} />
          ))}
        </tbody>
      </table>
    </section>
  );
}

function describe({ framework, steps, warm_up_steps }: Fields): string {
  return [
    framework,
    steps ? `${countOf(Number(steps), "step")} compared` : "no steps",
    warm_up_steps && `${warm_up_steps} left out as warm-up (pale)`,
  ]
    .filter(Boolean)
    .join(" · ");
}

interface SideProps {
  run: Fields;
  steps: readonly Fields[];
  frame: { rows: number; time: number };
}

function Side({ run, steps, frame }: SideProps) {
  const [title, colour] = run.which === "before" ? ["Before", BEFORE] : ["After", AFTER];
  const draw = useCallback(
    (pixels: number) =>
      columns(pixels, {
        rows: steps,
        name: "step",
        total: "duration_us",
        parts: [{ column: "duration_us", colour }],
        tipOf: ({ step, duration_us }) => [`Step ${step}: ${formatTime(Number(duration_us))}`],
        isPale: ({ warm_up }) => Boolean(warm_up),
        frame,
      }),
    [steps, colour, frame],
  );
  return (
    <Card
      title={`${title}: ${run.run}${run.kind ? ` (${run.kind})` : ""}`}
      label={`Steps ${run.which}`}
      kind="side"
    >
      <p class="quiet">{describe(run)}</p>
      {steps.length > 0 && frame.time > 0 && (
        <Plot label="Each step's duration" height={150} draw={draw} />
      )}
    </Card>
  );
}

function sidesOf(result: Result): SideProps[] {
  const [runs, all] = [rowsIn(result, "compared_runs"), rowsIn(result, "step_times")];
  // In pairs, so that each side keeps its column.
  const turn = (run: Fields) => runs.filter((each) => each.which === run.which).indexOf(run);
  const sides = runs
    .toSorted((a, b) => turn(a) - turn(b))
    .map((run) => ({
      run,
      steps: all.filter(
        (step) => step.which === run.which && step.run === run.run && step.kind === run.kind,
      ),
    }));
  const frame = {
    rows: mostOf(sides, ({ steps }) => steps.length),
    // Warm-up can take a hundred times as long, and would flatten the rest.
    time: mostOf(all, (step) => (step.warm_up ? 0 : Number(step.duration_us))),
  };
  return sides.map((side) => ({ ...side, frame }));
}

/** Each run's steps, side by side on one scale. */
export function StepTimes({ result }: { result: Result }) {
  const sides = useMemo(() => sidesOf(result), [result]);
  return sides.map((side) => (
    <Side key={`${side.run.which} ${side.run.run} ${side.run.kind}`} {...side} />
  ));
}
