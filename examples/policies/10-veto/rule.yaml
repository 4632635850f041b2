# Use the built-in rules, plus my veto: nothing tagged untrusted borrows, and no node with secrets is lent.
policies:
  sharing:
    module: builtin:hierarchy
    config: {groups: {research: [vision, speech]}}
  ceiling:
    module: builtin:tenants
    config:
      loans: [{from: [vision, speech], jobs: "!tag.untrusted", nodes: "!secrets"}]
