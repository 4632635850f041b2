// Settings for jco's bundler. `heddle policy build` rewrites this file.
import { fileURLToPath } from "node:url";

export default {
  external: [/^heddle:/],
  // Otherwise each bigint literal draws a warning, though QuickJS has them.
  checks: { toleratedTransform: false },
  // The console that jco would supply needs an import that Heddle forbids.
  transform: {
    inject: { console: [fileURLToPath(new URL("console.ts", import.meta.url)), "default"] },
  },
};
