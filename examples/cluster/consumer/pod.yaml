# A pod that reads models. Copy the volume, its mounts and the init container into your server's pod.
apiVersion: v1
kind: Pod
metadata:
  name: consumer
spec:
  automountServiceAccountToken: false
  securityContext:
    runAsUser: 65534
    runAsGroup: 65534
  initContainers:
    # Until qfs has mounted, /mnt/qfs/models is missing or empty.
    - name: wait-for-qfs
      image: qfs:0.1.0
      args: [status, --wait, /mnt/qfs/models]
      securityContext:
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: models, mountPath: /mnt/qfs, readOnly: true, mountPropagation: HostToContainer}
  containers:
    - name: server
      image: qfs:0.1.0 # stands for your server's
      command: [tini, --, sh, -c, "ls /mnt/qfs/models && exec sleep infinity"]
      securityContext:
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: models, mountPath: /mnt/qfs, readOnly: true, mountPropagation: HostToContainer}
  volumes:
    # The parent of the mount point: a bind of the mount point itself would miss a new mount.
    - name: models
      hostPath: {path: /mnt/qfs, type: DirectoryOrCreate}
