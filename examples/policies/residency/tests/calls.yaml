- name: passes on the region of an attested node
  call: appraise
  input: {node: a, attributes: {region: eu}, secure-boot: true}
  expect: {level: 1, lifetime: 10m, attributes: {region: eu}}

- name: gives no region without Secure Boot
  call: appraise
  input: {node: a, attributes: {region: eu}, secure-boot: false}
  expect: {level: 0, attributes: {}}

- name: needs a region
  call: appraise
  input: {node: a, secure-boot: true}
  expect: {level: 0, reason: the operator has set no valid region}

- name: does not let a child widen its parent's regions
  call: admit
  config: {queues: {health: [eu, ch], health.trials: [eu, us]}}
  input:
    workload: {queue: health.trials}
    trust: {state: trusted, level: 1, attributes: {region: us}}
  expect: {allow: false, reason: health needs an attested node in eu or ch}

- name: refuses a queue without regions
  call: validate
  config: {queues: {health: []}}
  expect: {refused: "`health`"}
