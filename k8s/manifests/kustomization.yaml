# The chart's defaults, for the namespace `cogwheel`. Put your image below, then: kubectl apply -k k8s/manifests
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - ../crds
  - cogwheel.yaml
images:
  - name: cogwheel
    newName: registry.example.com/cogwheel
# The operator runs built-in tool servers from the same image.
replacements:
  - source: {kind: Deployment, name: cogwheel-mcp-proxy, fieldPath: spec.template.spec.containers.0.image}
    targets:
      - select: {kind: Deployment, name: cogwheel-operator}
        fieldPaths: ["spec.template.spec.containers.0.env.[name=^COGWHEEL_IMAGE$].value"]
