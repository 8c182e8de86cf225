import { valuesOf } from "../address";
import { CHARTS } from "../charts/registry";
import { Controls, Presets } from "../components/controls";
import { Offers, pageOfAnalysis, titleOfPage } from "../components/prose";
import { ResultView } from "../components/result_view";
import { Progress } from "../components/states";
import type { Analysis } from "../data/types";
import { useLoaded } from "../hooks";
import { hasTimeline } from "../timeline/links";
import type { Page, PageProps } from "./registry";

function AnalysisPage({ analysis, source, run, params }: PageProps & { analysis: Analysis }) {
  const { registry, fixed } = source;
  const filters = fixed
    ? []
    : registry.filters.filter(({ name }) => analysis.uses_match || name !== "match");
  const options = valuesOf([...analysis.options, ...filters], params);
  const answer = useLoaded(JSON.stringify(options), async () => ({
    options,
    result: await run.result(analysis.name, options),
  }));
  // A report file holds an answer for each choice and preset, and none for free text.
  const controls = analysis.options.filter(({ choices }) => !fixed || choices.length > 0);
  const { value } = answer;
  return (
    <main class="page" aria-busy={answer.loading}>
      <header>
        <h1>{analysis.summary}</h1>
        <Controls options={controls} params={params}>
          <Presets presets={value?.result.presets ?? []} params={params} />
        </Controls>
      </header>
      <Progress answer={answer} text="Analysing" />
      {value && (
        <Offers.Provider value={{ registry, options: [...controls, ...filters] }}>
          <ResultView
            result={value.result}
            {...{ registry, params }}
            run={hasTimeline(run) ? run : undefined}
            charts={CHARTS[analysis.name]?.map((Chart) => (
              <Chart key={Chart} {...value} {...{ run, params }} />
            ))}
          />
        </Offers.Provider>
      )}
    </main>
  );
}

export function analysisPage(analysis: Analysis): Page {
  const name = pageOfAnalysis(analysis.name);
  return {
    name,
    title: name === "overview" ? "Findings" : titleOfPage(name),
    summary: analysis.summary,
    ignoresMatch: !analysis.uses_match,
    View: (props) => <AnalysisPage analysis={analysis} {...props} />,
  };
}
