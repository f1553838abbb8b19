# The base with a CUDA image, on nodes that have NVIDIA's runtime. qfs sees the cards without claiming
# one, since it uses them only for moments, and servers need them.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../base
images:
  - name: qfs
    newTag: 0.1.0-cuda
patches:
  - patch: |
      apiVersion: apps/v1
      kind: DaemonSet
      metadata:
        name: qfs
        namespace: qfs
      spec:
        template:
          spec:
            runtimeClassName: nvidia
            containers:
              - name: qfs
                env:
                  - {name: NVIDIA_VISIBLE_DEVICES, value: all}
