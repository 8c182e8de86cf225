// As src/app/server/page_json.cc and src/result/json.cc write them.

export type Cell = string | number | boolean | null;
export type Row = readonly Cell[];
export type Unit = "text" | "flag" | "id" | "count" | "number" | "us" | "bytes" | "share";

export interface Column {
  name: string;
  unit: Unit;
  meaning: string;
}

interface Schema {
  name: string;
  summary: string;
  columns: readonly Column[];
}

export interface Table extends Schema {
  rows: readonly Row[];
  /** With these, the timeline finds each row's events. An empty id has none. */
  link?: string;
  row_ids?: readonly string[];
}

export interface ViewColumn {
  name: string;
  heading: string;
  show: "always" | "if_room" | "if_varies" | "if_not_zero" | "even_if_empty" | "bar" | "tree";
}

export interface TableView {
  block: "table";
  title: string;
  table: string;
  is_excerpt: boolean;
  where_column: string;
  where_value: string;
  columns: readonly ViewColumn[];
}

export type Block =
  | TableView
  | { block: "paragraph"; text: string; style: "plain" | "strong" | "quiet" }
  | { block: "findings"; when_empty: string };

/** A stretch of the timeline. With no track, it is of the file's whole host. */
export interface Place {
  file: number | null;
  track: number | null;
  start_us: number;
  end_us: number;
}

export interface Evidence {
  text: string;
  table: string | null;
  file: number | null;
  track: number | null;
  start_us: number | null;
  end_us: number | null;
}

export interface Finding {
  id: string;
  severity: "high" | "medium" | "low";
  title: string;
  fix: string;
  cost_us: number | null;
  cost_per: "step" | "run" | null;
  cost_share: number | null;
  cost_bytes: number | null;
  estimated: boolean;
  command: string | null;
  evidence: readonly Evidence[];
}

export interface Warning {
  id: string;
  message: string;
}

export interface Result {
  tables: readonly Table[];
  layout: readonly Block[];
  presets: readonly { title: string; options: Readonly<Record<string, string>> }[];
  notes: { findings: readonly Finding[]; warnings: readonly Warning[] };
}

export interface Option {
  name: string;
  help: string;
  placeholder: string;
  default: string;
  choices: readonly string[];
}

export interface Analysis {
  name: string;
  summary: string;
  uses_match: boolean;
  options: readonly Option[];
  tables: readonly Schema[];
}

export interface Registry {
  filters: readonly Option[];
  analyses: readonly Analysis[];
}

export interface RunOutline {
  /** By number, a name that outlasts the arrival of other files. */
  files: Readonly<Record<number, string>>;
  /** By filter. */
  choices: Readonly<Record<string, readonly string[]>>;
  without_data: readonly string[];
}

export interface RunInfo {
  run: string;
  recorded_us: number;
  format: string;
  participants: number;
  missing_ranks: number;
  files: number;
  bytes: number;
  version: string;
}

export interface GraphInfo {
  graph: string;
  saved_us: number;
  format: string;
  bytes: number;
  version: string;
}

export interface Listing {
  path: string;
  found: {
    tables: { runs: readonly RunInfo[]; graphs: readonly GraphInfo[] };
    warnings: readonly Warning[];
  };
  unfinished: readonly string[];
  passed_over: readonly string[];
  most_upload_bytes: number;
  diff_options: readonly Option[];
  graph_options: readonly Option[];
  gpus: readonly { name: string; capability: string }[];
  /** Why no capture can be kept, or else empty. */
  capture_obstacle: string;
  /** Those allowed beside loopback. */
  capture_targets: readonly string[];
}

export function tableIn(result: Result, name: string): Table | undefined {
  return result.tables.find((table) => table.name === name);
}

export function columnIndex(table: Schema, name: string): number {
  return table.columns.findIndex((column) => column.name === name);
}

export type Fields = Readonly<Record<string, Cell | undefined>>;

const rowIds = new WeakMap<Table, Map<Row, string | undefined>>();

/** A row by its columns' names. If it has events, `$link` and `$row` lead to them. */
export function fieldsOf(table: Table, row: Row): Fields {
  if (!rowIds.has(table))
    rowIds.set(table, new Map(table.row_ids?.map((id, i) => [table.rows[i] ?? [], id])));
  const cells = Object.fromEntries(table.columns.map((column, i) => [column.name, row[i]]));
  return { ...cells, $link: table.link, $row: rowIds.get(table)?.get(row) };
}
