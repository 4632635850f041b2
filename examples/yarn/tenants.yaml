# What YARN cannot do: each labelled partition lends to the other too, and keeps a tenth idle for its owner.
policies:
  sharing:
    module: builtin:tenants
    config:
      loans: [{from: [lab, batch], max: 90%, grace: 15s}]
