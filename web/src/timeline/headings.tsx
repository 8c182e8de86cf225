import { isTrack, type Line } from "./lines";
import type { Scene } from "./scene";

interface Props {
  scene: Scene;
  toggle(list: "fold" | "pin", key: string): void;
}

function Heading({ line, toggle }: Pick<Props, "toggle"> & { line: Line }) {
  const title = line.isPinned ? `${line.title} · ${line.context}` : line.title;
  const classes = `heading ${line.kind}${line.isPinned ? " pinned" : ""}`;
  return (
    <div
      class={classes}
      title={`${title}\n${line.note}`.trim()}
      style={{ top: `${line.top}px`, height: `${line.height}px` }}
    >
      {line.canFold ? (
        <button
          type="button"
          class="fold"
          aria-expanded={!line.isFolded}
          onClick={() => toggle("fold", line.key)}
        >
          {title}
        </button>
      ) : (
        <span class="name">{title}</span>
      )}
      {isTrack(line) && (
        <button
          type="button"
          class="pin"
          aria-label={`Pin ${line.title}`}
          aria-pressed={line.isPinned}
          onClick={() => toggle("pin", line.key)}
        >
          <svg viewBox="0 0 16 16" aria-hidden="true">
            <path d="M5 1h6v1l-1 1v4l3 3v1H8.6L8 16l-.6-5H3v-1l3-3V3L5 2z" />
          </svg>
        </button>
      )}
      {line.kind === "counter" && <span class="note">{line.note}</span>}
    </div>
  );
}

/** The names beside the canvas. */
export function Headings({ scene, toggle }: Props) {
  const { rulerHeight } = scene.stack;
  const host = scene.leadingHost();
  return (
    <div class="headings">
      {scene.visible(60).map((line) => (
        <Heading key={line.key} {...{ line, toggle }} />
      ))}
      <div class="corner" style={{ height: `${rulerHeight}px` }}>
        {host?.steps.length
          ? `Steps${scene.layout.hosts.length > 1 ? ` of ${host.name}` : ""}`
          : ""}
      </div>
    </div>
  );
}
