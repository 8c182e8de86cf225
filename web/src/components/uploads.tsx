import { useState } from "preact/hooks";
import { go, linkTo } from "../address";
import type { Server } from "../data/source";
import type { Listing } from "../data/types";
import { formatBytes } from "../format";
import { useWindowEvent } from "../hooks";

/** Takes files dropped anywhere on the page, and opens the last. */
export function useUploads(
  server: Server | undefined,
  listing: Listing | undefined,
  relist: () => Promise<void>,
) {
  const [isOver, setOver] = useState(false);
  const [status, setStatus] = useState<{ text: string; failed?: boolean }>();

  const sendOne = async (file: File, batch: string) => {
    const limit = listing?.most_upload_bytes ?? Infinity;
    if (file.size > limit) {
      throw new Error(
        `${file.name} is over the limit of ${formatBytes(limit)}. Compress it, or give its path to opscope serve.`,
      );
    }
    setStatus({ text: `Sending ${file.name} (${formatBytes(file.size)})…` });
    const found = (await server?.upload(file, batch))?.tables;
    const run = found?.runs[0]?.run;
    return run ? linkTo("overview", { run }) : linkTo("layout", { run: found?.graphs[0]?.graph });
  };
  const send = async (files: readonly File[]) => {
    const failures: string[] = [];
    // Together, so that a job's ranks make one run.
    const batch = files.length > 1 ? `${Date.now()} ${Math.random()}` : "";
    let link: string | undefined;
    for (const file of files) {
      try {
        link = await sendOne(file, batch);
      } catch (error) {
        failures.push((error as Error).message);
      }
    }
    setStatus(failures.length > 0 ? { text: failures.join("\n"), failed: true } : undefined);
    await relist();
    if (link) go(link);
  };

  const takes = (event: DragEvent) =>
    Boolean(server && event.dataTransfer?.types.includes("Files"));
  useWindowEvent("dragover", (event) => {
    if (takes(event)) event.preventDefault();
    setOver(takes(event));
  });
  useWindowEvent("dragleave", (event) => event.relatedTarget || setOver(false));
  useWindowEvent("drop", (event) => {
    setOver(false);
    if (!takes(event)) return;
    event.preventDefault();
    const items = [...(event.dataTransfer?.items ?? [])];
    if (items.some((item) => item.webkitGetAsEntry()?.isDirectory)) {
      setStatus({ text: "A folder cannot be dropped. Drop a zip or tar of it.", failed: true });
    } else {
      void send([...(event.dataTransfer?.files ?? [])]);
    }
  });

  const view = (
    <>
      {isOver && (
        <div class="drop">Drop a profile or a graph, or a zip or tar of several, to open it</div>
      )}
      {status && (
        <p
          class={status.failed ? "banner problem" : "banner"}
          role={status.failed ? "alert" : "status"}
        >
          {status.text}{" "}
          {status.failed && (
            <button type="button" onClick={() => setStatus(undefined)}>
              Dismiss
            </button>
          )}
        </p>
      )}
    </>
  );
  return { send, view };
}
