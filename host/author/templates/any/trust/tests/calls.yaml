# Single calls. A key that `expect` leaves out is not compared.
- name: trusts listed firmware under Secure Boot
  call: appraise
  config: &config
    firmware: [&good 3d458cfe55cc03ea1f443f1562beec8df51c75e14a9fcf9a7234a13f198e7969]
    queues: [finance]
  input: {node: a, pcrs: {0: *good}, secure-boot: true}
  expect: {level: 1, lifetime: 10m, reason: Secure Boot is on and the firmware is listed}

- name: needs proof of Secure Boot
  call: appraise
  config: *config
  input: {node: a, pcrs: {0: *good}}
  expect: {level: 0, reason: Secure Boot is not known to be on}

- name: distrusts other firmware
  call: appraise
  config: *config
  input:
    node: a
    pcrs: {0: b5bb9d8014a0f9b1d61e21e796d78dccdf1352f23cd32812f4850b878ae4944c, 1: *good}
    secure-boot: true
  expect: {level: 0, reason: PCR 0 shows no listed firmware}

- name: distrusts a node without PCRs
  call: appraise
  config: *config
  input: {node: a, secure-boot: true}
  expect: {level: 0, reason: PCR 0 shows no listed firmware}

- name: keeps a listed subtree off untrusted nodes
  call: admit
  config: *config
  input: {workload: {queue: finance.payroll}, trust: {state: untrusted, level: 0}}
  expect: {allow: false, reason: finance needs a trusted node}

- name: admits it to trusted nodes
  call: admit
  config: *config
  input: {workload: {queue: finance}, trust: {state: trusted, level: 1}}
  expect: {allow: true}

- name: admits other queues anywhere
  call: admit
  config: *config
  input: {workload: {queue: financed}, trust: {state: unknown, level: 0}}
  expect: {allow: true}

- {name: accepts an empty config, call: validate, expect: {refused: null}}
- {name: refuses an unknown key, call: validate, config: {clé: 1}, expect: {refused: "`clé`"}}

- name: refuses a short digest
  call: validate
  config: {firmware: [abc]}
  expect: {refused: firmware}

- name: refuses a value of the wrong type
  call: validate
  config: {queues: {finance: 1}}
  expect: {refused: "`queues`"}
