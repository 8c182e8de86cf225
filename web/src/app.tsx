import { useCallback, useEffect, useLayoutEffect, useMemo, useState } from "preact/hooks";
import { type Address, go, linkTo, useAddress } from "./address";
import { CaptureButton } from "./components/capture";
import { Header } from "./components/header";
import { PageBar } from "./components/page_bar";
import { Failure, Waiting } from "./components/states";
import { useUploads } from "./components/uploads";
import type { DataSource, Server } from "./data/source";
import type { Listing } from "./data/types";
import { useLatest, useLoaded } from "./hooks";
import { GraphPage } from "./pages/graph";
import { type Page, type Section, sectionsFor } from "./pages/registry";
import { RunsPage } from "./pages/runs";

const POLL_MS = 1500;

// TensorBoard's own addresses, "#profile&run=NAME&tag=trace_viewer", lead to the like page.
const TENSORBOARD_TOOLS: Readonly<Record<string, string>> = {
  trace_viewer: "timeline",
  framework_op_stats: "ops",
  tensorflow_stats: "ops",
  op_profile: "ops",
  kernel_stats: "kernels",
  input_pipeline_analyzer: "input",
  memory_profile: "memory",
};

function useListing(server?: Server) {
  const [state, setState] = useState<{ listing?: Listing; error?: Error }>({});
  const refresh = useCallback(async () => {
    try {
      const listing = await server?.listing();
      const text = JSON.stringify({ listing });
      setState((old) => (JSON.stringify(old) === text ? old : { listing }));
    } catch (error) {
      setState((old) => ({ listing: old.listing, error: error as Error }));
    }
  }, [server]);
  useEffect(() => {
    if (!server) return;
    let timer = 0;
    const poll = async () => {
      await refresh();
      timer = setTimeout(poll, POLL_MS);
    };
    void poll();
    return () => clearTimeout(timer);
  }, [server, refresh]);
  return { ...state, refresh };
}

/** Where an address that leaves out the page or the run should lead, if it does. */
function completed(
  { page, params }: Address,
  pages: readonly Page[],
  runs: readonly string[],
  graphs: readonly string[],
) {
  const isPage = (name?: string) => pages.some((each) => each.name === name);
  if (page !== "runs" && graphs.includes(params.run ?? "")) {
    return page === "layout" ? undefined : linkTo("layout");
  }
  if (!params.run && runs.length === 0 && graphs.length > 0) {
    const isWanted = page === "layout" || (page === "" && graphs.length === 1);
    return isWanted ? linkTo("layout", { ...params, run: graphs[0] }) : undefined;
  }
  // A folder stands for its only run, whose own name outlasts the arrival of a second.
  const inside = runs.filter((name) => name.replace(/\/[^/]*$/, "") === params.run);
  if (isPage(page) && inside.length === 1 && !runs.includes(params.run ?? "")) {
    return linkTo(page, { ...params, run: inside[0] });
  }
  if (page === "runs" || (isPage(page) && params.run) || runs.length === 0) return undefined;
  if (isPage(page)) return linkTo(page, { ...params, run: runs[0] });
  if (page === "" && runs.length > 1) return linkTo("runs");
  const tool = TENSORBOARD_TOOLS[(params.tag ?? params.tool ?? "").replace(/[@^]+$/, "")];
  const run = runs.find((name) => name === params.run) ?? inside[0] ?? runs[0];
  return linkTo(tool && isPage(tool) ? tool : "overview", { run });
}

interface RunViewProps {
  source: DataSource;
  name: string;
  listing?: Listing;
  section: Section;
  page: Page;
  address: Address;
  tell(withoutData: readonly string[]): void;
}

function RunView({ source, name, listing, section, page, address, tell }: RunViewProps) {
  const latestVersion = listing?.found.tables.runs.find((each) => each.run === name)?.version;
  const [share, setShare] = useState(0);
  const mounted = useLatest(true);
  useEffect(
    () => () => {
      mounted.current = false;
    },
    [mounted],
  );
  const opened = useLoaded(name, () =>
    source.open(name, (done) => {
      setShare(done);
      return mounted.current;
    }),
  );
  const { value: run, retry: again } = opened;
  useLayoutEffect(() => tell(run?.outline.without_data ?? []), [run, tell]);
  if (opened.error) return <Failure error={opened.error} retry={again} />;
  if (!run || opened.loading) return <Waiting text={`Reading ${name}`} share={share} />;
  return (
    <>
      {latestVersion && latestVersion !== run.version && (
        <p class="banner" role="status">
          This run's files have changed.{" "}
          <button type="button" onClick={again}>
            Show the new version
          </button>
        </p>
      )}
      <PageBar {...{ source, run, section, page }} params={address.params} />
      <page.View key={page.name} {...{ source, run, listing }} params={address.params} />
    </>
  );
}

export function App({ source }: { source: DataSource }) {
  const address = useAddress();
  const sections = useMemo(() => sectionsFor(source), [source]);
  const pages = sections.flatMap((each) => each.pages);
  const [withoutData, tell] = useState<readonly string[]>([]);
  const { listing, error, refresh } = useListing(source.server);
  const uploads = useUploads(source.server, listing, refresh);
  const found = listing?.found.tables.runs ?? [];
  const runs = source.fixed ? [source.fixed.run] : found.map((each) => each.run);
  const asked = source.fixed && address.page === "runs" ? { page: "", params: {} } : address;
  const graphs = listing?.found.tables.graphs ?? [];
  const graphNames = graphs.map((each) => each.graph);
  const redirect = completed(asked, pages, runs, graphNames);
  const page = pages.find((each) => each.name === address.page);
  const section = sections.find((each) => page && each.pages.includes(page));
  const run = address.params.run;
  const graph = graphs.find((each) => each.graph === run);

  useLayoutEffect(() => {
    if (redirect) go(redirect, "replace");
    document.title = [page?.title, run, "opscope"].filter(Boolean).join(" · ");
  });

  const content = () => {
    const { server, registry } = source;
    if (page && graph && server && listing) {
      const props = { server, registry, listing, graph, params: address.params };
      return <GraphPage key={run} title={page.summary} {...props} />;
    }
    // Only the listing tells a graph's name from a run's.
    if (page && section && run && (listing || error || !server || page.name !== "layout")) {
      return (
        <RunView key={run} name={run} {...{ source, listing, section, page, address, tell }} />
      );
    }
    if (!listing || redirect) return !error && <Waiting text="Looking for profiles" />;
    return <RunsPage listing={listing} params={address.params} upload={uploads.send} />;
  };
  return (
    <>
      <Header
        sections={
          graph
            ? [{ title: "Layout", pages: pages.filter(({ name }) => name === "layout") }]
            : sections
        }
        withoutData={graph ? [] : withoutData}
        address={address}
        runs={[...runs, ...graphNames]}
        isLive={Boolean(source.server)}
      >
        {source.server && listing && <CaptureButton server={source.server} listing={listing} />}
      </Header>
      {error && (
        <p class="banner problem" role="alert">
          {error.message}
        </p>
      )}
      {uploads.view}
      {content()}
    </>
  );
}
