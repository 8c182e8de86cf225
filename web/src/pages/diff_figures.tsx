import { Swatch } from "../components/states";
import type { Cell, Fields } from "../data/types";
import { countOf, formatCell, formatShare, formatTime } from "../format";
import { Bar, Elided } from "../table/cells";

const BEFORE = "var(--before)";
const AFTER = "var(--accent)";

function formatChange(share?: Cell): string {
  if (typeof share !== "number") return "–";
  const size = formatShare(Math.abs(share));
  return share === 0 || size.startsWith("<") ? size : `${share < 0 ? "-" : "+"}${size}`;
}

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

/** Each run's steps, side by side on one scale. */
export function StepTimes({ runs, steps }: { runs: readonly Fields[]; steps: readonly Fields[] }) {
  // Warm-up can take a hundred times as long, and would flatten the rest.
  const full = steps.reduce(
    (most, step) => (step.warm_up ? most : Math.max(most, Number(step.duration_us))),
    0,
  );
  // In pairs, so that each side keeps its column.
  const turn = (run: Fields) => runs.filter((each) => each.which === run.which).indexOf(run);
  const paired = [...runs].sort((a, b) => turn(a) - turn(b));
  const sides = paired.map((run) => ({
    run,
    own: steps.filter((step) => step.which === run.which && step.run === run.run),
  }));
  const slots = Math.max(...sides.map(({ own }) => own.length));
  return (
    <>
      {sides.map(({ run, own }) => (
        <section
          key={`${run.which} ${run.run}`}
          class="card side"
          aria-label={`Steps ${run.which}`}
        >
          <h2>
            {run.which === "before" ? "Before" : "After"}: {run.run}
          </h2>
          <p class="quiet">{describe(run)}</p>
          {own.length > 0 && full > 0 && (
            <div class="step-bars">
              <span class="quiet">{formatTime(full)}</span>
              <svg
                role="img"
                aria-label="Each step's duration"
                viewBox={`0 0 ${slots} 1`}
                preserveAspectRatio="none"
                fill={run.which === "before" ? BEFORE : AFTER}
              >
                {own.map((step, i) => {
                  const height = Math.min(Number(step.duration_us) / full, 1);
                  return (
                    <rect
                      key={`${i}`}
                      x={i}
                      y={1 - height}
                      width={0.85}
                      height={height}
                      opacity={step.warm_up ? 0.35 : 1}
                    >
                      <title>{`Step ${step.step}: ${formatTime(Number(step.duration_us))}`}</title>
                    </rect>
                  );
                })}
              </svg>
            </div>
          )}
        </section>
      ))}
    </>
  );
}
