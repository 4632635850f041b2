// Puts the marks of `tracing.ts` into a module's source. `heddle policy build` rewrites this file.

/** @typedef {{ type: string, start: number, end: number, [key: string]: any }} Node */

const FUNCTIONS = /^(FunctionDeclaration|FunctionExpression|ArrowFunctionExpression)$/;
const RUNS = /^(?!Block|Empty).*Statement$|^VariableDeclaration$/;
// Where a statement stands in a list, and where it may stand alone, as after an `if`.
const STATEMENT_KEYS = ["body", "consequent", "alternate"];

/**
 * @param {string} source
 * @param {Node} program its syntax tree
 * @param {string} path its name in reports
 * @param {string} runtime the path of `tracing.ts`
 * @returns {string}
 */
export function withMarks(source, program, path, runtime) {
  /** @type {[number, string][]} */
  const marks = [];
  /** @type {[number, string][]} */
  const insertions = [];
  /** @type {(node: Node) => number} */
  const lineOf = (node) => source.slice(0, node.start).split("\n").length;

  /** @type {(node: Node, parent: Node, key: string, owner?: string) => void} */
  function visit(node, parent, key, owner) {
    if (FUNCTIONS.test(node.type)) {
      // A callback without a name counts towards the function that it is written in.
      const name = (node.id ?? parent.id ?? parent.key)?.name;
      if (name || !owner) owner = `${name ?? "a function"} (${path}:${lineOf(node)})`;
    }
    let closing = "";
    // Statements outside functions have run during the build, and a label must touch its loop.
    if (owner && STATEMENT_KEYS.includes(key) && parent.type !== "LabeledStatement") {
      const mark = `__heddleMark?.(${marks.length})`;
      const isArrowsValue = parent.type === "ArrowFunctionExpression" && parent.expression;
      if (isArrowsValue || RUNS.test(node.type)) {
        const inList = Array.isArray(parent[key]);
        const opening = isArrowsValue ? `(${mark},` : `${inList ? ";" : "{"}${mark};`;
        closing = isArrowsValue ? ")" : inList ? "" : "}";
        marks.push([lineOf(node), owner]);
        insertions.push([node.start, opening]);
      }
    }
    for (const [childKey, value] of Object.entries(node)) {
      for (const child of [value].flat()) {
        if (childKey !== "parent" && child?.type) visit(child, node, childKey, owner);
      }
    }
    if (closing) insertions.push([node.end, closing]);
  }
  visit(program, program, "");

  // `var`, since in a cycle of imports a function may run before its module has.
  let marked = `import { register as __heddleRegister } from ${JSON.stringify(runtime)};`;
  marked += `var __heddleMark = __heddleRegister(${JSON.stringify(path)}, ${JSON.stringify(marks)});`;
  let copied = 0;
  for (const [offset, text] of insertions.sort(([a], [b]) => a - b)) {
    marked += source.slice(copied, offset) + text;
    copied = offset;
  }
  return marked + source.slice(copied);
}
