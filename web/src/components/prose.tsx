// The program's own words. Where they name a command or a flag, the page offers its control.
import { type ComponentChild, createContext } from "preact";
import { useContext } from "preact/hooks";
import { change, linkTo } from "../address";
import type { Option, Registry } from "../data/types";

/** The analyses, and the options that the open page has controls for. */
export const Offers = createContext<{ registry?: Registry; options: readonly Option[] }>({
  options: [],
});

const VALUE = String.raw`(?: ([A-Z]+\b|\d(?:[\d:-]|,\d)*(?:\.\d+)?|[a-z_]+\b))?`;
const COMMAND = String.raw`\x60?opscope ([a-z]+)(?: PATH)?((?: --[a-z-]+ [^\s\x60#]+)*)\x60?`;
const MENTIONS = new RegExp(String.raw`${COMMAND}|(?<![\w-])--([a-z-]+)${VALUE}`, "g");

function linkForCommand(name: string, flags: string, registry?: Registry): ComponentChild {
  const pairs = [...flags.matchAll(/--(\S+) (\S+)/g)].map(([, flag, value]) => [flag, value]);
  const analysis = registry?.analyses.find((each) => each.name === name);
  const known = [...(analysis?.options ?? []), ...(registry?.filters ?? [])];
  if (!analysis || !pairs.every(([flag]) => known.some((each) => each.name === flag))) return null;
  const page = pageOfAnalysis(name);
  return (
    <a href={linkTo(page, Object.fromEntries(pairs))}>
      {[titleOfPage(page), ...pairs.map((pair) => pair.join(" "))].join(", ")}
    </a>
  );
}

function controlForFlag(flag: string, next: string, options: readonly Option[]): ComponentChild {
  const option = options.find(({ name }) => name === flag);
  if (!option && !(flag === "table" && next)) return null;
  const isPlaceholder = /^[A-Z]/.test(next);
  const isValue =
    !option ||
    /^\d/.test(next) ||
    (flag === "without" && next !== "") ||
    option.choices.includes(next);
  const act = () =>
    isValue
      ? change({ [flag]: next })
      : document.querySelector<HTMLElement>(`.controls [name="${flag}"]`)?.focus();
  return (
    <>
      <button type="button" class="link" onClick={act}>
        {isValue ? `${flag} ${next}` : flag}
      </button>
      {!isValue && !isPlaceholder && next && ` ${next}`}
    </>
  );
}

export function Words({ text }: { text: string }) {
  const { registry, options } = useContext(Offers);
  const pieces: ComponentChild[] = [];
  let end = 0;
  for (const {
    0: whole,
    1: command,
    2: flags = "",
    3: flag = "",
    4: next = "",
    index,
  } of text.matchAll(MENTIONS)) {
    const offer = command
      ? linkForCommand(command, flags, registry)
      : controlForFlag(flag, next, options);
    pieces.push(
      text.slice(end, index),
      offer ??
        (whole.startsWith("`") && whole.endsWith("`") ? <code>{whole.slice(1, -1)}</code> : whole),
    );
    end = index + whole.length;
  }
  return <>{[...pieces, text.slice(end)]}</>;
}

/** Lines that start with a space are code. */
export function Prose({ text }: { text: string }) {
  const pieces = text.match(/(?:^ .*(?:\n|$))+|^[^ \n].*/gm) ?? [];
  return (
    <>
      {pieces.map((piece) => {
        if (!piece.startsWith(" "))
          return (
            <p key={piece}>
              <Words text={piece} />
            </p>
          );
        const indent = Math.min(
          ...piece
            .trimEnd()
            .split("\n")
            .map((line) => line.search(/\S|$/)),
        );
        return (
          <pre key={piece}>
            <Words text={piece.trimEnd().replace(new RegExp(`^ {${indent}}`, "gm"), "")} />
          </pre>
        );
      })}
    </>
  );
}

export const pageOfAnalysis = (name: string) => (name === "report" ? "overview" : name);

export const titleOfPage = (name: string) =>
  name === "whatif" ? "What if" : name.charAt(0).toUpperCase() + name.slice(1);
