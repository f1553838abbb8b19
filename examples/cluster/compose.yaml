# qfs, its metrics and a reader on one machine. The store is /srv/qfs/store, and the mount appears at
# /mnt/qfs/models. See docs/cluster.md, also for an upgrade that readers survive.
name: qfs

x-image: &image
  image: qfs:${QFS_TAG:-0.1.0}
  pull_policy: never

# The parent of the mount point: a bind of the mount point itself would miss a new mount.
x-reader: &reader
  user: "65534:65534"
  cap_drop: [ALL]
  volumes:
    - /mnt/qfs:/mnt/qfs:ro,rslave

services:
  qfs:
    <<: *image
    build:
      context: ../..
      dockerfile: examples/cluster/Dockerfile
    command:
      - mount
      - --foreground
      - --allow-other
      - --take-over
      - --socket=/run/qfs/models.sock
      - --linger
      - /srv/qfs/store
      - /mnt/qfs/models
    devices: [/dev/fuse]
    cap_add: [SYS_ADMIN]
    security_opt: [apparmor=unconfined]
    network_mode: none
    mem_limit: 4g
    restart: unless-stopped
    volumes:
      - /srv/qfs:/srv/qfs:ro,rslave
      - /mnt/qfs:/mnt/qfs:rshared
      - /run/qfs:/run/qfs
    healthcheck:
      test: [CMD, qfs, status, --own, /mnt/qfs/models]
      interval: 5s
      timeout: 15s

  metrics:
    <<: [*image, *reader]
    command: [status, --prometheus, "--listen=:9469", --timeout=5, /mnt/qfs/models]
    ports: ["127.0.0.1:9469:9469"]
    restart: unless-stopped

  # Stands for your server. After a reboot Docker starts containers in any order, whatever depends_on
  # says, so this one waits by itself.
  consumer:
    <<: [*image, *reader]
    init: true
    entrypoint: [sh, -c]
    command: ["qfs status --wait /mnt/qfs/models && ls /mnt/qfs/models && exec sleep infinity"]
    depends_on:
      qfs: {condition: service_healthy}
