# Apply it with --server-side. Otherwise kubectl keeps a copy of each object in an annotation, which
# has no room for a ConfigMap with a component of over 190 KiB.
resources: [crds.yaml, rbac.yaml, admission.yaml, deployment.yaml]
# Name the image that you have built from the Dockerfile and pushed.
images:
  - {name: heddle, newName: heddle, newTag: 0.2.0}
configMapGenerator:
  - name: heddle
    namespace: heddle
    # Add your policies' keys, or their components if they are small, here.
    files: [cluster.yaml]
    # A new name would restart the pods, where Heddle can reload the files.
    options: {disableNameSuffixHash: true}
