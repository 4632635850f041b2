// `bundle.mjs` makes this module. `heddle policy build` rewrites this file.
declare module "heddle:traced-policy";
