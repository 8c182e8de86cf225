import { change, go, linkBack, linkTo, type Params, SELECTION, selectionOf } from "../address";
import type { DataSource, Run } from "../data/source";
import type { Page, Section } from "../pages/registry";
import { Field } from "./controls";

interface Props {
  source: DataSource;
  run: Run;
  section: Section;
  page: Page;
  params: Params;
}

function Selection({ source, run, page, params }: Props) {
  const { choices } = run.outline;
  const select = (changes: Params) => {
    // The timeline starts afresh, since its view may hold none of the new selection.
    if (page.name === "timeline") go(linkTo(page.name, { find: params.find, ...changes }));
    else change(changes);
  };
  const isOfUse = (name: string) => {
    if (name === "hosts" && (choices.ranks?.length ?? 0) > 1) return false;
    return name === "match" || (choices[name]?.length ?? 0) > 1;
  };
  const fields = SELECTION.filter((name) => params[name] || isOfUse(name)).flatMap((name) =>
    source.registry.filters.filter((filter) => filter.name === name),
  );
  return (
    <fieldset class="controls selection" aria-label="Selection of the run">
      {fields.map((option) => (
        <Field
          key={option.name}
          option={{ ...option, placeholder: "all" }}
          value={params[option.name]}
          hints={choices[option.name]}
          isIdle={option.name === "match" && page.ignoresMatch}
          set={(text) => select({ [option.name]: text })}
        />
      ))}
      <button
        type="button"
        disabled={Object.keys(selectionOf(params)).length === 0}
        onClick={() => select(Object.fromEntries(SELECTION.map((name) => [name, ""])))}
      >
        Clear
      </button>
    </fieldset>
  );
}

/** The pages of the open section, and the selection. */
export function PageBar(props: Props) {
  const { source, run, section, page } = props;
  const lacksData = (each: Page) => each !== page && run.outline.without_data.includes(each.name);
  const empty = section.pages.filter(lacksData);
  const fixed = Object.entries(source.fixed?.filters ?? {}).map((pair) => pair.join(" "));
  if (source.fixed && fixed.length === 0 && section.pages.length === 1) return null;
  return (
    <div class="page-bar">
      <nav aria-label="Pages">
        {section.pages.length > 1 &&
          section.pages
            .filter((each) => !lacksData(each))
            .map(({ name, title, summary }) => (
              <a
                key={name}
                class="tab"
                href={linkBack([name])}
                title={summary}
                aria-current={name === page.name ? "page" : undefined}
              >
                {title}
              </a>
            ))}
        {empty.length > 0 && (
          <select
            aria-label="Pages with no data"
            value=""
            onChange={(event) => go(linkTo(event.currentTarget.value))}
          >
            <option value="">No data for…</option>
            {empty.map(({ name, title }) => (
              <option key={name} value={name}>
                {title}
              </option>
            ))}
          </select>
        )}
      </nav>
      {source.fixed ? (
        fixed.length > 0 && <span class="quiet">This file holds only {fixed.join(", ")}.</span>
      ) : (
        <Selection {...props} />
      )}
    </div>
  );
}
