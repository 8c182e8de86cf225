import type { Params } from "../address";
import type { Fields, Table } from "../data/types";
import { linkToEvents, linkToOp, linkToPlaces, placeOf } from "../timeline/links";

/** Where a row leads, if anywhere. */
export type RowLink = (row: Fields) => string | undefined;

function toOps(row: Fields, by = "name"): string | undefined {
  const field = row.name === "(no op)" ? "op" : { name: "op", type: "type", scope: "scope" }[by];
  if (!field || row.name === "(top level)") return undefined;
  return linkToEvents(`${field}:${row.name}`, `${row.side}`);
}

const toKernels = (row: Fields) => linkToEvents(`name:${row.name}`, "device");

/** By table. Those not named here go by their columns: see below. */
const LINKS: Readonly<Record<string, (row: Fields, params: Params) => string | undefined>> = {
  ops: (row, params) => toOps(row, params.by),
  top_ops: (row) => toOps(row),
  top_types: (row) => toOps(row, "type"),
  roofline: (row) => toOps(row),
  kernels: toKernels,
  top_kernels: toKernels,
};

function byColumns({ start_us, duration_us, end_us, file, track, op }: Fields): string | undefined {
  const end = typeof duration_us === "number" ? Number(start_us) + duration_us : end_us;
  if (typeof start_us === "number" && typeof end === "number") {
    return linkToPlaces([placeOf({ file, track, start_us, end_us: end })]);
  }
  return linkToOp(op);
}

export function rowLinkFor(table: Table, params: Params): RowLink {
  return (row) => (LINKS[table.name] ?? byColumns)(row, params);
}
