apiVersion: v1
kind: Namespace
metadata:
  name: cogwheel
  labels:
    pod-security.kubernetes.io/enforce: restricted
