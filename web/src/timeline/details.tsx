import type { ComponentChildren } from "preact";
import { useMemo, useState } from "preact/hooks";
import { change, linkTo, type Params } from "../address";
import { Progress } from "../components/states";
import type { TimelineSource } from "../data/source";
import type { Arrow, EventDetails, EventPlace, Layout, Total } from "../data/timeline_types";
import type { Fields, Table } from "../data/types";
import { clamp, countOf, formatCount, formatExact, formatInstant, formatTime } from "../format";
import { useLoaded } from "../hooks";
import { DataTable } from "../table/data_table";
import { viewOf } from "../table/model";
import type { Range } from "./names";
import { NO_SEARCH } from "./search_box";
import { hasChildren, lengthOf, printSpan } from "./spans";

interface PanelProps {
  title: string;
  actions?: ComponentChildren;
  children: ComponentChildren;
  zoom(): void;
  close(): void;
}

/** Below the stage. Its top edge can be dragged. */
export function Panel({ title, actions, children, zoom, close }: PanelProps) {
  const [height, setHeight] = useState(Math.round(innerHeight * 0.3));
  return (
    <aside class="panel" aria-label="Selection" style={{ height: `${height}px` }}>
      <div
        class="grip"
        onPointerDown={(event) => event.currentTarget.setPointerCapture(event.pointerId)}
        onPointerMove={(event) =>
          event.buttons && setHeight(clamp(innerHeight - event.clientY, 80, innerHeight - 250))
        }
      />
      <header>
        <h2 title={title}>{title}</h2>
        {actions}
        <button type="button" title="F" onClick={zoom}>
          Zoom to it
        </button>
        <button type="button" title="Esc" onClick={close}>
          Close
        </button>
      </header>
      {children}
    </aside>
  );
}

function Pairs({ pairs }: { pairs: readonly (readonly [string, ComponentChildren])[] }) {
  return (
    <dl class="pairs">
      {pairs.flatMap(([name, value]) =>
        value === undefined || value === ""
          ? []
          : [<dt key={name}>{name}</dt>, <dd key={`${name}:`}>{value}</dd>],
      )}
    </dl>
  );
}

function wordsFor({ label, incoming, caption }: Arrow, event: EventDetails): string {
  if (label === "launch") return incoming ? "launched by" : "launches";
  if (label === "op") return incoming ? "run for" : "runs";
  // A tensor is called after its producer, which need not be said twice.
  if (incoming) return `${label === caption ? "input" : label} from`;
  return `${label === event.op ? "output" : label} to`;
}

/** A whole number that a double would round stays text. */
function argumentsOf({ arguments: json }: EventDetails) {
  const isRounded = (token: string) =>
    /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token));
  const exact = json.replace(/"(?:\\.|[^"\\])*"|[-\d.eE+]+/g, (token) =>
    isRounded(token) ? `"${token}"` : token,
  );
  const tidy = (_: string, value: unknown) =>
    typeof value === "number" ? Number(formatExact(value)) : value;
  return Object.entries(JSON.parse(exact, tidy)).map(
    ([name, value]) => [name, typeof value === "string" ? value : JSON.stringify(value)] as const,
  );
}

interface EventProps {
  event: EventDetails;
  layout: Layout;
  show(event: EventPlace): void;
}

export function EventFacts({ event, layout, show }: EventProps) {
  const row = layout.rows.findLast((each) => each.first_level <= event.level);
  const host = layout.hosts.find((each) => each.participant === row?.participant);
  const args = argumentsOf(event);
  const side = row?.role === "thread" ? "host" : "device";
  const op = event.op && (
    <a href={linkTo("ops", { [`ops.${side}.filter`]: event.op, table: "ops" })}>{event.op}</a>
  );
  return (
    <div class="facts">
      <Pairs
        pairs={[
          ["Duration", formatTime(event.duration_us)],
          ["Self time", hasChildren(event) ? formatTime(event.self_us ?? 0) : ""],
          ["Start", formatInstant(event.start_us, 0.001)],
          ["Step", event.step],
          ["Op", op],
          ["Type", event.type === event.op ? "" : event.type],
          ["Kind", event.kind.replace("_", " ")],
          [
            "Track",
            [layout.hosts.length > 1 && host?.name, row?.group, row?.name]
              .filter(Boolean)
              .join(" · "),
          ],
          ["Full name", [event.caption, event.type].includes(event.name) ? "" : event.name],
        ]}
      />
      {args.length > 0 && (
        <section>
          <h3>Arguments</h3>
          <Pairs pairs={args} />
        </section>
      )}
      {event.arrows.length > 0 && (
        <section>
          <h3>
            {event.arrows.length < event.arrow_count && `${formatCount(event.arrows.length)} of `}
            {countOf(event.arrow_count, "linked event")}
          </h3>
          <ul class="arrows">
            {event.arrows.map((arrow) => (
              <li key={`${arrow.id} ${arrow.incoming}`}>
                <span class="quiet">{wordsFor(arrow, event)}</span>{" "}
                <button type="button" class="link" onClick={() => show(arrow)}>
                  {arrow.caption}
                </button>{" "}
                <span class="quiet">{formatTime(arrow.duration_us)}</span>
              </li>
            ))}
          </ul>
        </section>
      )}
    </div>
  );
}

function totalsTable(totals: readonly Total[], ofOps: boolean): Table {
  return {
    name: "range",
    summary: ofOps ? "Self time by op, inside the range" : "Time by name, inside the range",
    columns: [
      { name: "side", unit: "text", meaning: "host or device" },
      { name: "name", unit: "text", meaning: ofOps ? "The op" : "The event" },
      { name: ofOps ? "type" : "kind", unit: "text", meaning: "What sort it is" },
      {
        name: "events",
        unit: "count",
        meaning: "How many lie in the range; on a device, kernels and copies",
      },
      {
        name: ofOps ? "self_us" : "total_us",
        unit: "us",
        meaning: "The part of their time inside the range",
      },
    ],
    rows: totals,
  };
}

interface RangeProps extends Pick<PanelProps, "zoom" | "close"> {
  source: TimelineSource;
  layout: Layout;
  range: Range;
  params: Params;
}

export function RangePanel({ source, layout, range, params, zoom, close }: RangeProps) {
  const answer = useLoaded(JSON.stringify(range), () => source.totals(range.span, range.rows));
  const value = answer.loading ? undefined : answer.value;
  const ofOps = params.totals !== "events" && value?.ops.length !== 0;
  // Made only when it changes, so that a drag does not draw the table again.
  const content = useMemo(() => {
    if (!value) return null;
    if (value.events.length === 0) return <p class="notice">No event lies in this range.</p>;
    const table = totalsTable(ofOps ? value.ops : value.events, ofOps);
    const columns = table.columns.map(({ name }) => ({
      name,
      heading: name.replace("_us", ""),
      show: "always" as const,
    }));
    const view = viewOf(table, [
      ...columns,
      { name: ofOps ? "self_us" : "total_us", heading: "", show: "bar" },
    ]);
    const link = ({ name, side }: Fields) =>
      linkTo("timeline", {
        ...params,
        t: params.t ?? printSpan(range.span),
        ...NO_SEARCH,
        find: `${ofOps ? "op" : "name"}:${name}`,
        within: `${side}`,
        seek: "longest",
      });
    return <DataTable {...{ table, view, params, link }} />;
  }, [value, ofOps, params, range]);
  const actions = [true, false].map((each) => (
    <button
      key={each}
      type="button"
      aria-pressed={ofOps === each}
      disabled={each && value?.ops.length === 0}
      onClick={() => change({ totals: each ? "" : "events" }, "replace")}
    >
      {each ? "Ops" : "All events"}
    </button>
  ));
  const where =
    layout.files.length > 1 &&
    (range.hosts.length > 1 ? `${range.hosts.length} hosts or ranks` : range.hosts[0]);
  const title = [
    params.step && `Step ${params.step}`,
    where,
    `${formatTime(lengthOf(range.span))} of ${countOf(range.rows.length, "track")}`,
  ]
    .filter(Boolean)
    .join(" · ");
  return (
    <Panel {...{ title, actions, zoom, close }}>
      <Progress answer={{ ...answer, value }} text="Adding up" />
      {content}
    </Panel>
  );
}
