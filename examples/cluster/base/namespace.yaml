apiVersion: v1
kind: Namespace
metadata:
  name: qfs
  labels:
    pod-security.kubernetes.io/enforce: privileged
