# One qfs on each node. It shows the node's /srv/qfs/store at the node's /mnt/qfs/models.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: qfs
  labels:
    app.kubernetes.io/name: qfs
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: qfs
  # The new pod starts beside the old one and takes the mount over. Only then is the old one stopped.
  updateStrategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  minReadySeconds: 10
  template:
    metadata:
      labels:
        app.kubernetes.io/name: qfs
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9469"
        kubectl.kubernetes.io/default-container: qfs
    spec:
      # No hostNetwork or hostPort: the two pods of an update need a port and a host name each.
      priorityClassName: system-node-critical
      automountServiceAccountToken: false
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - key: nvidia.com/gpu
          operator: Exists
      containers:
        - name: qfs
          image: qfs:0.1.0
          args:
            - mount
            - --foreground
            - --allow-other
            - --take-over
            - --socket=/run/qfs/models.sock
            - --linger
            - /srv/qfs/store
            - /mnt/qfs/models
          securityContext:
            privileged: true # Bidirectional propagation needs it
          resources:
            # Pins take at most a third of the limit; see "Memory" in docs/cluster.md.
            requests: {cpu: 500m, memory: 4Gi}
            limits: {memory: 4Gi}
          # Without --own, the old pod's answer would make the new pod ready too soon.
          # An update deletes an unready pod without waiting for its successor, and a restart ends
          # every mapping. Neither would cure the store, so its health is left to the metrics.
          startupProbe:
            exec:
              command: [qfs, status, --own, --ignore-store, /mnt/qfs/models]
            periodSeconds: 2
            timeoutSeconds: 15
            failureThreshold: 150
          readinessProbe:
            exec:
              command: [qfs, status, --own, --ignore-store, /mnt/qfs/models]
            periodSeconds: 10
            timeoutSeconds: 15
          livenessProbe:
            exec:
              command: [qfs, status, --own, --ignore-store, /mnt/qfs/models]
            periodSeconds: 30
            timeoutSeconds: 15
            failureThreshold: 6
          volumeMounts:
            - {name: store, mountPath: /srv/qfs, readOnly: true, mountPropagation: HostToContainer}
            - {name: mounts, mountPath: /mnt/qfs, mountPropagation: Bidirectional}
            - {name: sockets, mountPath: /run/qfs}
        - name: metrics
          image: qfs:0.1.0
          args: [status, --prometheus, "--listen=:9469", --own, --timeout=5, /mnt/qfs/models]
          ports:
            - {name: metrics, containerPort: 9469}
          securityContext:
            runAsUser: 65534
            runAsGroup: 65534
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          resources:
            requests: {cpu: 10m, memory: 64Mi}
            limits: {memory: 64Mi}
          volumeMounts:
            - {name: mounts, mountPath: /mnt/qfs, readOnly: true, mountPropagation: HostToContainer}
      # Parents are bound, so that whatever is mounted in them later arrives too.
      volumes:
        - name: store
          hostPath: {path: /srv/qfs, type: Directory}
        - name: mounts
          hostPath: {path: /mnt/qfs, type: DirectoryOrCreate}
        - name: sockets
          hostPath: {path: /run/qfs, type: DirectoryOrCreate}
