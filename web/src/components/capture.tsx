import { useRef, useState } from "preact/hooks";
import { go, linkTo } from "../address";
import type { Server } from "../data/source";
import type { Listing } from "../data/types";
import { Failure, Warnings } from "./states";

interface Props {
  server: Server;
  listing: Listing;
}

interface Progress {
  isUnderWay?: boolean;
  error?: Error;
  answer?: Listing["found"];
}

/** The port that the frameworks' guides use. */
const USUAL_TARGET = "localhost:6009";

function CaptureForm({ server, listing, close }: Props & { close(): void }) {
  const named = listing.capture_targets;
  const [targets, setTargets] = useState(named.join(",") || USUAL_TARGET);
  const [seconds, setSeconds] = useState("2");
  const [{ isUnderWay, error, answer }, setProgress] = useState<Progress>({});
  const form = useRef<HTMLFormElement>(null);
  const run = answer?.tables.runs[0]?.run;

  const start = async (event: Event) => {
    event.preventDefault();
    setProgress({ isUnderWay: true });
    try {
      const taken = await server.capture(targets, Math.round(Number(seconds) * 1000));
      const name = taken.tables.runs[0]?.run;
      // Someone who closed the dialog is looking at something else by now.
      const opensIt = name && taken.warnings.length === 0 && form.current?.closest("dialog")?.open;
      setProgress(opensIt ? {} : { answer: taken });
      if (!opensIt) return;
      close();
      go(linkTo("overview", { run: name }));
    } catch (failure) {
      setProgress({ error: failure as Error });
    }
  };
  return (
    <form ref={form} onSubmit={start}>
      <p class="quiet">
        The program must have called <code>tf.profiler.experimental.server.start(6009)</code> or{" "}
        <code>jax.profiler.start_server(6009)</code>.
      </p>
      <label>
        Profiler servers
        <input
          required
          spellcheck={false}
          placeholder="HOST:PORT,HOST:PORT"
          value={targets}
          onInput={(e) => setTargets(e.currentTarget.value)}
        />
      </label>
      <p class="quiet">
        Allowed: any port of localhost, as opscope sees it
        {named.length > 0 && `; ${named.join(", ")}`}. Name others with{" "}
        <code>opscope serve --allow-capture</code>.
      </p>
      <label>
        Duration in seconds
        <input
          required
          type="number"
          min="0.001"
          max="60"
          step="any"
          value={seconds}
          onInput={(e) => setSeconds(e.currentTarget.value)}
        />
      </label>
      {error && <Failure error={error} />}
      {answer && <Warnings warnings={answer.warnings} />}
      {run && (
        <p role="status">
          Captured{" "}
          <a href={linkTo("overview", { run })} onClick={close}>
            {run}
          </a>
        </p>
      )}
      <footer>
        <button type="submit" class="primary" disabled={isUnderWay}>
          Start
        </button>
        <button type="button" onClick={close}>
          Close
        </button>
        {isUnderWay && <span role="status">Capturing… It goes on if you close this.</span>}
      </footer>
    </form>
  );
}

export function CaptureButton({ server, listing }: Props) {
  const dialog = useRef<HTMLDialogElement>(null);
  const close = () => dialog.current?.close();
  return (
    <>
      <button
        type="button"
        title="Profile a running program"
        onClick={() => dialog.current?.showModal()}
      >
        Capture
      </button>
      <dialog ref={dialog} class="capture" aria-label="Capture">
        <h2>Profile a running program</h2>
        {listing.capture_obstacle ? (
          <form method="dialog">
            <p class="lines">{listing.capture_obstacle}</p>
            <footer>
              <button type="submit">Close</button>
            </footer>
          </form>
        ) : (
          <CaptureForm {...{ server, listing, close }} />
        )}
      </dialog>
    </>
  );
}
