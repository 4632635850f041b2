- name: trusts a measured kernel most
  call: appraise
  config: &config
    measured: [&good 3d458cfe55cc03ea1f443f1562beec8df51c75e14a9fcf9a7234a13f198e7969]
    labelled: [6.8.0-45]
  input: {pcrs: {4: *good}}
  expect: {level: 2, lifetime: 10m}

- name: lets no label make up for a measurement that is not listed
  call: appraise
  config: *config
  input: {attributes: {kernel: 6.8.0-45}, pcrs: {0: *good}}
  expect: {level: 0, reason: its measured kernel is not listed}

- {name: refuses a short digest, call: validate, config: {measured: [abc]}, expect: {refused: abc}}
