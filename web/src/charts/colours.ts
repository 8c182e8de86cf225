import { PARTS } from "../palette";

type Part = (typeof PARTS)[number]["name"];

/** Each part of a step's colour, which it keeps in every chart. */
export const COLOURS = Object.fromEntries(
  PARTS.map(({ name, colour }) => [name, colour]),
) as Record<Part, string>;

/** For what is only there to compare with. */
export const BACKDROP = "var(--line)";
