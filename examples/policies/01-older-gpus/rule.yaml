# Lend my older GPUs, and never my H100s.
policies:
  sharing:
    module: builtin:tenants
    config:
      loans: [{from: lab, nodes: "gpu.model in (V100, A100)"}]
