import type { ComponentChildren } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";
import { change, type Params } from "../address";
import type { Option, Result } from "../data/types";

interface FieldProps {
  option: Option;
  value?: string;
  /** Values to suggest. */
  hints?: readonly string[];
  /** It has no effect on this page. */
  isIdle?: boolean;
  set(text: string): void;
}

export function Field({ option, value = "", hints, isIdle, set }: FieldProps) {
  const { name, help, choices, placeholder } = option;
  const [draft, setDraft] = useState(value);
  useLayoutEffect(() => setDraft(value), [value]);
  const title = isIdle ? "It has no effect on this page" : help;
  if (choices.length > 0) {
    return (
      <label title={title}>
        {name}
        <select
          name={name}
          value={value || option.default}
          onChange={(e) => set(e.currentTarget.value)}
        >
          {choices.map((choice) => (
            <option key={choice}>{choice}</option>
          ))}
        </select>
      </label>
    );
  }
  return (
    <label title={title} class={value ? (isIdle ? "idle" : "given") : ""}>
      {name}
      <input
        name={name}
        value={draft}
        list={hints && `${name}-hints`}
        placeholder={option.default || placeholder.toLowerCase()}
        spellcheck={false}
        onInput={(event) => setDraft(event.currentTarget.value)}
        onChange={(event) => set(event.currentTarget.value.trim())}
        onKeyDown={(event) => event.key === "Enter" && set(event.currentTarget.value.trim())}
      />
      {hints && (
        <datalist id={`${name}-hints`}>
          {hints.map((hint) => (
            <option key={hint} value={hint} />
          ))}
        </datalist>
      )}
    </label>
  );
}

const MOST_PRESET_BUTTONS = 4;

/** Choosing one undoes the others. */
export function Presets({ presets, params }: { presets: Result["presets"]; params: Params }) {
  const names = presets.flatMap(({ options }) => Object.keys(options));
  const isChosen = ({ options }: (typeof presets)[number]) =>
    names.every((name) => (params[name] ?? "") === (options[name] ?? ""));
  const choose = (wanted: string) => {
    const { options = {} } = presets.find(({ title }) => title === wanted) ?? {};
    change(Object.fromEntries(names.map((name) => [name, options[name]])));
  };
  if (presets.length > MOST_PRESET_BUTTONS) {
    return (
      <Choice
        label="Show"
        names={presets.map(({ title }) => title)}
        chosen={presets.find(isChosen)?.title}
        choose={choose}
      />
    );
  }
  return (
    <>
      {presets.map((preset) => (
        <button
          key={preset.title}
          type="button"
          aria-pressed={isChosen(preset)}
          onClick={() => choose(preset.title)}
        >
          {preset.title}
        </button>
      ))}
    </>
  );
}

interface ChoiceProps {
  /** For screen readers. */
  label: string;
  names: readonly string[];
  chosen?: string;
  choose(name: string): void;
}

export function Choice({ label, names, chosen, choose }: ChoiceProps) {
  return (
    <select aria-label={label} value={chosen} onChange={(e) => choose(e.currentTarget.value)}>
      {names.map((name) => (
        <option key={name}>{name}</option>
      ))}
    </select>
  );
}

interface Props {
  options: readonly Option[];
  params: Params;
  /** They go first. */
  children?: ComponentChildren;
}

/** A control for each option, which puts its value in the address. */
export function Controls({ options, params, children }: Props) {
  const given = options.filter(({ name }) => params[name]);
  return (
    <div class="controls">
      {children}
      {options.map((option) => (
        <Field
          key={option.name}
          option={option}
          value={params[option.name]}
          set={(text) => change({ [option.name]: text === option.default ? "" : text })}
        />
      ))}
      {/* Always there, or it would move the other buttons from under a click. */}
      {options.length > 0 && (
        <button
          type="button"
          disabled={given.length === 0}
          onClick={() => change(Object.fromEntries(given.map(({ name }) => [name, ""])))}
        >
          Reset
        </button>
      )}
    </div>
  );
}
