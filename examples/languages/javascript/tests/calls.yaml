- name: passes a listed region on
  call: appraise
  config: &config {queues: {health: [eu, ch]}}
  input: {attributes: {region: ch}, evidence: false}
  expect: {level: 1, attributes: {region: ch}}

- name: gives any other region no level
  call: appraise
  config: *config
  input: {attributes: {region: us}, evidence: false}
  expect: {level: 0, reason: it is in no listed region}

- name: keeps a subtree in its regions
  call: admit
  config: *config
  input: {workload: {queue: health.scans}, trust: {state: untrusted, level: 0}}
  expect: {allow: false, reason: health stays in eu or ch}

- name: lets a queue of a like name run anywhere
  call: admit
  config: *config
  input: {workload: {queue: healthy}, trust: {state: untrusted, level: 0}}
  expect: {allow: true}

- {name: refuses no region, call: validate, config: {queues: {health: []}}, expect: {refused: never run}}
- {name: refuses a number, call: validate, config: {queues: {health: 1}}, expect: {refused: health}}
