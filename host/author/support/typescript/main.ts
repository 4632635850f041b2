// The component's entry point. `heddle policy build` rewrites this file.
import "./console.ts";

export * from "../policy.ts";
