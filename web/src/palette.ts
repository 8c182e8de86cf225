// From the palettes of Okabe and Ito and of Paul Tol, which hold up under colour blindness.
// A kind of time has the same hue in the charts and in the timeline.

/** The parts of a step, in the order in which they stack. */
export const PARTS = [
  { name: "device_compute", label: "Device compute", colour: "#0072b2" },
  { name: "communication", label: "Communication", colour: "#cc79a7" },
  { name: "copy", label: "Copies", colour: "#009e73" },
  { name: "input", label: "Waiting for input", colour: "#e69f00" },
  { name: "compile", label: "Tracing and compiling", colour: "#d55e00" },
  { name: "host", label: "Host", colour: "#56b4e9" },
  { name: "other", label: "Python or untraced", colour: "#9aa3ad" },
  { name: "queued", label: "Launched, not started", colour: "#8c6bb1" },
  { name: "loading", label: "Loading kernels", colour: "#a6761d" },
  { name: "profiler", label: "The profiler itself", colour: "#5f6b76" },
] as const;

const FREE = ["#72a7db", "#7ccdf2", "#ab9cdc", "#b2c34c", "#e6d06a", "#8fd0c1"];

/** By the index that src/app/server/appearance.cc gives. All take dark text. */
export const EVENT_COLOURS = [
  "#b4bdc7",
  "#f0ad2e",
  "#dd94bd",
  "#44bb99",
  "#ee8866",
  "#d3cfc4",
  ...FREE,
];
export const ON_EVENT = "#14181d";

export function colourOf(name: string): string {
  let hash = 0;
  for (let i = 0; i < name.length; i++) hash = (hash * 31 + name.charCodeAt(i)) >>> 0;
  return FREE[hash % FREE.length] ?? "";
}
