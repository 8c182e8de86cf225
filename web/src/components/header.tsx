import type { ComponentChildren } from "preact";
import { useRef } from "preact/hooks";
import { type Address, go, linkBack, linkTo } from "../address";
import { useShortcuts } from "../hooks";
import type { Section } from "../pages/registry";
import { toggleTheme } from "../theme";
import { Choice } from "./controls";

const SHORTCUTS = {
  Everywhere: [
    ["1 to 7", "Go to a section"],
    ["/", "Search or filter"],
    ["T", "Light or dark"],
    ["?", "This list"],
  ],
  Timeline: [
    ["W, S", "Zoom in and out"],
    ["A, D", "Pan left and right"],
    ["Ctrl + wheel", "Zoom at the pointer"],
    ["Shift + drag", "Pan; so do the middle button and Shift + wheel"],
    ["Wheel, ↑, ↓", "Scroll the tracks"],
    ["Click", "Select an event or a step"],
    ["Drag", "Select a range; on the ruler, of every track"],
    ["F, double click", "Zoom to the selection"],
    ["0", "Show everything"],
    ["N, Shift + N", "Next and previous match; Enter in the search box too"],
    ["[, ]", "Follow an arrow back or forward"],
    ["Esc", "Clear the selection"],
  ],
};

interface Props {
  sections: readonly Section[];
  /** The names of the pages that the run has nothing for. */
  withoutData: readonly string[];
  address: Address;
  runs: readonly string[];
  isLive: boolean;
  /** They go after the tabs. */
  children?: ComponentChildren;
}

function RunChoice({ address, runs }: Pick<Props, "address" | "runs">) {
  const run = address.params.run ?? "";
  const page = address.page === "runs" ? "overview" : address.page;
  // What was asked of one run is usually wanted of the next.
  const { query, before, gpu } = address.params;
  return (
    <Choice
      label="Run"
      names={runs.includes(run) ? runs : [run, ...runs]}
      chosen={run}
      choose={(name) => go(linkTo(page, { run: name, query, before, gpu }))}
    />
  );
}

export function Header({ sections, withoutData, address, runs, isLive, children }: Props) {
  const help = useRef<HTMLDialogElement>(null);
  const run = address.params.run;
  const current = (name: string) => (address.page === name ? "page" : undefined);
  const tabs = sections.flatMap(({ title, pages }) => {
    const names = pages
      .map(({ name }) => name)
      .filter((name) => name === address.page || !withoutData.includes(name));
    return run && names.length > 0 ? { title, names } : [];
  });
  useShortcuts((event) => {
    const tab = tabs[Number(event.key) - 1];
    if (tab) go(linkBack(tab.names));
    if (event.key === "?") help.current?.showModal();
    if (event.key === "t") toggleTheme();
    if (event.key !== "/") return;
    event.preventDefault();
    document.querySelector<HTMLInputElement>("input[type=search]")?.select();
  });
  return (
    <header class="top">
      <strong class="brand">opscope</strong>
      {isLive && (
        <a class="tab" href={linkTo("runs")} aria-current={current("runs")}>
          Runs
        </a>
      )}
      {run && (isLive ? <RunChoice {...{ address, runs }} /> : <span class="run">{run}</span>)}
      <nav aria-label="Sections">
        {tabs.map(({ title, names }) => (
          <a
            key={title}
            class="tab"
            href={linkBack(names)}
            aria-current={names.includes(address.page) ? "page" : undefined}
          >
            {title}
          </a>
        ))}
      </nav>
      {children}
      <button
        type="button"
        class="icon"
        aria-label="Light or dark"
        title="Light or dark"
        onClick={toggleTheme}
      >
        ◐
      </button>
      <button
        type="button"
        class="icon"
        aria-label="Shortcuts"
        title="Shortcuts"
        onClick={() => help.current?.showModal()}
      >
        ?
      </button>
      <dialog ref={help} aria-label="Shortcuts">
        {Object.entries(SHORTCUTS).map(([title, keys]) => (
          <section key={title}>
            <h2>{title}</h2>
            <dl class="pairs">
              {keys.flatMap(([key, meaning]) => [
                <dt key={key}>
                  <kbd>{key}</kbd>
                </dt>,
                <dd key={meaning}>{meaning}</dd>,
              ])}
            </dl>
          </section>
        ))}
        <button type="button" onClick={() => help.current?.close()}>
          Close
        </button>
      </dialog>
    </header>
  );
}
