import { change, type Params, valuesOf } from "../address";
import { LayoutMap } from "../charts/layout_map";
import { Controls } from "../components/controls";
import { ResultView } from "../components/result_view";
import { Progress } from "../components/states";
import type { Server } from "../data/source";
import type { GraphInfo, Listing, Registry } from "../data/types";
import { useLoaded } from "../hooks";

/** The one that the command line assumes. */
const USUAL_GPU = "T4";

interface Props {
  title: string;
  server: Server;
  registry: Registry;
  listing: Listing;
  graph: GraphInfo;
  params: Params;
}

/** The address can also hold a bare compute capability, or a model's full name. */
function GpuChoice({ gpus, chosen }: { gpus: Listing["gpus"]; chosen: string }) {
  return (
    <label title="The prediction is for this GPU. In brackets is its compute capability.">
      GPU
      <select value={chosen} onChange={(event) => change({ gpu: event.currentTarget.value })}>
        {!gpus.some(({ name }) => name === chosen) && <option>{chosen}</option>}
        {gpus.map(({ name, capability }) => (
          <option key={name} value={name}>
            {name} ({capability})
          </option>
        ))}
      </select>
    </label>
  );
}

/** The Layout page for a graph, which has no other. */
export function GraphPage({ title, server, registry, listing, graph, params }: Props) {
  const gpu = params.gpu ?? USUAL_GPU;
  const specs = listing.graph_options.filter(
    ({ name }) =>
      name === "batch" ||
      name === "inputs" ||
      name === "fetch" ||
      (name === "signature" && graph.format !== "GraphDef"),
  );
  const options = { ...valuesOf(listing.graph_options, params), gpu };
  const answer = useLoaded(JSON.stringify([options, graph.version]), () =>
    server.predict(graph.graph, options),
  );
  const result = answer.value;
  return (
    <main class="page" aria-busy={answer.loading}>
      <header>
        <h1>{title}</h1>
        <Controls options={specs} params={params}>
          <GpuChoice gpus={listing.gpus} chosen={gpu} />
        </Controls>
      </header>
      <Progress answer={answer} text="Reading the graph" />
      {result && (
        <ResultView {...{ result, registry, params }} charts={<LayoutMap result={result} />} />
      )}
    </main>
  );
}
