- name: refuses by day, and asks again at dusk
  call: plan
  input:
    now: 12h
    partitions: &partitions
      default: {lendable: false}
      desks: {exclusive: false, capacity: {gpu: 4}}
  expect:
    grants: []
    refusals: [{lender: desks, reason: it lends only at night}]
    ask-again: 20h

- name: lends from dusk, and asks again at dawn
  call: plan
  input: {now: 20h, partitions: *partitions}
  expect:
    grants: [{lender: desks, borrowers: [default], grace: 5m}]
    ask-again: 30h

- name: takes a window within one day
  call: plan
  config: {opens: "01:00", closes: "04:30"}
  input: {now: 4h30m, partitions: *partitions}
  expect: {grants: [], ask-again: 25h}

- {name: refuses a bad time, call: validate, config: {opens: "25:00"}, expect: {refused: "`opens`"}}
- {name: refuses an empty window, call: validate, config: {opens: "06:00"}, expect: {refused: differ}}
