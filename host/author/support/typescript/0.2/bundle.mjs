// Settings for jco's bundler. `heddle policy build` rewrites this file.
import { readFileSync } from "node:fs";
import { relative } from "node:path";
import { fileURLToPath } from "node:url";
import { withMarks } from "./marks.mjs";

const TRACED = "?traced";

/** @type {(name: string) => string} */
const beside = (name) => fileURLToPath(new URL(name, import.meta.url));

/** @type {(path: string) => string} */
const inProject = (path) => relative(beside(".."), path).replaceAll("\\", "/");

/** @type {(path: string) => boolean} */
const isAuthors = (path) =>
  /\.m?[jt]s$/.test(path) && !/^(generated|\.\.)\/|(^|\/)node_modules\//.test(inProject(path));

// Makes `heddle:traced-policy` a second copy of the author's modules, with the marks of `tracing.ts`.
const tracedCopy = {
  name: "heddle-traced-copy",
  async resolveId(source, importer) {
    if (source === "heddle:traced-policy") return beside("../policy.ts") + TRACED;
    if (!importer?.endsWith(TRACED)) return null;
    const found = await this.resolve(source, importer.slice(0, -TRACED.length));
    return found && !found.external && isAuthors(found.id) ? found.id + TRACED : found;
  },
  load(id) {
    if (!id.endsWith(TRACED)) return null;
    const path = id.slice(0, -TRACED.length);
    const source = readFileSync(path, "utf8");
    let program;
    try {
      program = this.parse(source, { lang: "ts" });
    } catch {
      // The bundler reports the mistake in the first copy.
      return "";
    }
    const code = withMarks(source, program, inProject(path), beside("tracing.ts"));
    return { code, moduleType: "ts" };
  },
};

export default {
  external: [/^heddle:policy\//],
  plugins: [tracedCopy],
  // Otherwise each bigint literal draws a warning, though QuickJS has them.
  checks: { toleratedTransform: false },
  // The console that jco would supply needs an import that Heddle forbids.
  transform: { inject: { console: [beside("console.ts"), "default"] } },
};
