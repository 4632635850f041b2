// Settings for jco's bundler. `heddle policy build` rewrites this file.
export default {
  external: [/^heddle:/],
  // Otherwise each bigint literal draws a warning, though QuickJS has them.
  checks: { toleratedTransform: false },
};
