// Tells the host which of the author's code runs. `heddle policy build` rewrites this file.
//
// The bundle holds the author's modules twice. In the second copy, which only a traced call uses,
// `bundle.mjs` has put a mark before each statement.
import * as host from "heddle:policy/host@0.2.0";

/** A statement's line, and the function that it is in. */
type Mark = [line: number, owner: string];

const files: { path: string; marks: Mark[]; reached: Set<number> }[] = [];
let mode: host.TraceMode = "off";
let running = "";

/** Returns what each statement of the file calls, with the position of its mark. */
export function register(path: string, marks: Mark[]): (position: number) => void {
  const reached = new Set<number>();
  files.push({ path, marks, reached });
  return (position) => {
    const mark = marks[position];
    if (mode === "lines") {
      reached.add(mark[0]);
    } else if (mode === "functions" && mark[1] !== running) {
      running = mark[1];
      host.enter(running);
    }
  };
}

/** Whether this call is traced. */
export function start(): boolean {
  mode = host.tracing();
  return mode !== "off";
}

export function finish(): void {
  if (mode !== "lines") return;
  for (const { path, marks, reached } of files) {
    const lines = marks.map(([number]) => ({ number, reached: reached.has(number) }));
    host.cover(path, lines);
  }
}
