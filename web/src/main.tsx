import { render } from "preact";
import { App } from "./app";
import { Failure, Waiting } from "./components/states";
import { embeddedSource } from "./data/embedded";
import { liveSource } from "./data/live";
import { followTheme } from "./theme";

followTheme();
document.getElementById("unready")?.remove();
const root = document.body.appendChild(document.createElement("div"));
root.className = "app";
const data = document.getElementById("data");
render(<Waiting text="Loading" />, root);
(data ? embeddedSource(data.textContent ?? "") : liveSource()).then(
  (source) => render(<App source={source} />, root),
  (error: Error) => render(<Failure error={error} />, root),
);
