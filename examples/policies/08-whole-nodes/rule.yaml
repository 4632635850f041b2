# Lend whole nodes only, so that tenants never share a machine.
policies:
  sharing:
    module: builtin:tenants
    config:
      loans: [{from: lab, whole-nodes: true}]
