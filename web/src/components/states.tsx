import type { ComponentChildren } from "preact";
import type { Warning } from "../data/types";
import { countOf } from "../format";
import type { Loaded } from "../hooks";
import { Words } from "./prose";

export function Waiting({ text, share }: { text: string; share?: number }) {
  return (
    <div class="notice waiting" role="status">
      <p>{text}…</p>
      {share ? <progress value={share} /> : <progress />}
    </div>
  );
}

/** The first line says what is wrong, and the rest what to do. */
export function Failure({ error, retry }: { error: Error; retry?: () => void }) {
  const [first = "", ...rest] = error.message.split("\n");
  return (
    <div class="notice failure" role="alert">
      <p class="problem">{first}</p>
      {rest.length > 0 && <p class="lines">{rest.join("\n")}</p>}
      {retry && (
        <button type="button" onClick={retry}>
          Try again
        </button>
      )}
    </div>
  );
}

/** Says that an answer is on its way, or why there is none, and offers to ask again. */
export function Progress({ answer, text }: { answer: Loaded<unknown>; text: string }) {
  if (answer.error) return <Failure error={answer.error} retry={answer.retry} />;
  if (!answer.loading) return null;
  return (
    <div class={answer.value ? "floating waiting" : "notice waiting"} role="status">
      <p>{text}…</p>
      <progress />
      <button type="button" class="late" onClick={answer.retry}>
        Ask again
      </button>
    </div>
  );
}

export function Warnings({ warnings }: { warnings: readonly Warning[] }) {
  if (warnings.length === 0) return null;
  return (
    <details class="warnings" open={warnings.length <= 3}>
      <summary>{countOf(warnings.length, "warning")}</summary>
      <ul>
        {warnings.map((warning) => (
          <li key={warning.message}>
            <Words text={warning.message} />
          </li>
        ))}
      </ul>
    </details>
  );
}

interface TooltipProps {
  /** In the window. It keeps to the side that has more room. */
  at: { clientX: number; clientY: number };
  children: ComponentChildren;
}

export function Tooltip({ at: { clientX: x, clientY: y }, children }: TooltipProps) {
  const style = {
    ...(x < innerWidth * 0.65 ? { left: `${x + 14}px` } : { right: `${innerWidth - x + 14}px` }),
    ...(y < innerHeight * 0.7 ? { top: `${y + 14}px` } : { bottom: `${innerHeight - y + 14}px` }),
  };
  return (
    <div class="tooltip" role="tooltip" style={style}>
      {children}
    </div>
  );
}

export function Swatch({ colour }: { colour: string }) {
  return <span class="swatch" style={{ background: colour }} />;
}
