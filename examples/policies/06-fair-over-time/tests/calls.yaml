- name: charges a team for what it has held since the last plan, and fades the rest
  call: plan
  config: {half-life: 1h}
  input:
    now: 1h
    state: '{"at":0,"hours":{"blue":4},"held":{"red":6}}'
    partitions: &partitions
      default: {lendable: false}
      red: {lendable: false}
      blue: {lendable: false}
      lab: {exclusive: false, capacity: {gpu: 8}, loans: [{borrower: blue, amounts: {gpu: 2}}]}
  expect:
    grants: [{lender: lab}]
    state: '{"at":3600,"hours":{"blue":2,"red":6},"held":{"blue":2}}'

- name: forgets a team that is gone
  call: plan
  input: {state: '{"at":0,"hours":{"green":9,"red":1}}', partitions: *partitions}
  expect:
    grants: [{weights: {red: 0.5}}]
    state: '{"at":0,"hours":{"red":1},"held":{"blue":2}}'

- name: starts over from a state that it cannot read
  call: plan
  input: {state: {hex: "00ff"}, partitions: *partitions}
  expect: {state: '{"at":0,"hours":{},"held":{"blue":2}}'}

- {name: refuses a bad half-life, call: validate, config: {half-life: long}, expect: {refused: long}}
