# What YARN cannot do: each labelled partition lends to the other too, up to nine tenths of itself.
policies:
  sharing:
    module: builtin:tenants
    config:
      loans: [{from: [lab, batch], max: 90%, grace: 15s}]
