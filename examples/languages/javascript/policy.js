// Keeps the work of some queues in the regions where their data may be.

import description from "./generated/description.json" with { type: "json" };

/** @typedef {import("heddle:policy/common@0.2.0").Entry} Entry */

/**
 * The regions of each queue subtree.
 * @param {string} config
 * @returns {[string, string[]][]}
 */
function rules(config) {
  return Object.entries(JSON.parse(config).queues ?? {});
}

/**
 * @param {Entry[]} entries
 * @returns {string | undefined}
 */
function regionOf(entries) {
  return entries.find((entry) => entry.key === "region")?.value;
}

/** @type {typeof import("heddle:policy/trust@0.2.0")} */
export const trust = {
  describe() {
    const { name, version } = description;
    return { name, version, configSchema: description["config-schema"] };
  },

  validate(config) {
    const queues = [];
    for (const [queue, regions] of rules(config)) {
      // jco returns a thrown string as the error. It takes an `Error` for a crash.
      if (regions?.length === 0) throw `\`${queue}\` has no region, so it could never run`;
      queues.push(queue);
    }
    const mentions = { partitions: [], queues, resources: [] };
    return { mentions, labels: true, data: false, zones: [], apart: [], options: [] };
  },

  appraise(config, subject) {
    const region = regionOf(subject.labels);
    const verdict = { lifetime: "never", options: [] };
    // Each value makes a class of nodes, so only the regions that matter are passed on.
    if (region === undefined || !rules(config).some(([, regions]) => regions.includes(region))) {
      return { ...verdict, level: 0, attributes: [], reason: "it is in no listed region" };
    }
    const attributes = [{ key: "region", value: region }];
    return { ...verdict, level: 1, attributes, reason: `it is in ${region}` };
  },

  admit(config, workload, node) {
    const region = regionOf(node.attributes);
    for (const [queue, regions] of rules(config)) {
      const applies = workload.queue === queue || workload.queue.startsWith(`${queue}.`);
      if (applies && (region === undefined || !regions.includes(region))) {
        return { tag: "deny", val: `${queue} stays in ${regions.join(" or ")}` };
      }
    }
    return { tag: "allow" };
  },
};
