import assert from "node:assert/strict";
import test from "node:test";
import { admit } from "../policy.ts";

test("a listed subtree needs a trusted node", () => {
  const config = { queues: ["finance"] };
  assert.equal(admit(config, { queue: "finance.payroll" }, { level: 1 }).allow, true);
  assert.equal(admit(config, { queue: "finance.payroll" }, { level: 0 }).allow, false);
});
