# qfs, its libraries and an init. Build it from the top of the repository:
#
#     docker build -f examples/cluster/Dockerfile -t qfs:0.1.0 .
#
# Both bases must be the same release of Debian or Ubuntu. qfs gets CUDA if BUILD_BASE has a toolkit,
# and BASE needs none; see docs/cluster.md.
ARG BASE=debian:12-slim
ARG BUILD_BASE=$BASE

FROM $BUILD_BASE AS build
WORKDIR /qfs
COPY examples/install-packages.sh examples/
RUN examples/install-packages.sh ccache dpkg-dev file ninja-build
COPY . .
ARG CMAKE_OPTIONS=
RUN --mount=type=cache,id=qfs-ccache,target=/ccache \
    export CCACHE_DIR=/ccache CCACHE_BASEDIR=/qfs && \
    cmake -S . -B build -G Ninja -DCMAKE_C_COMPILER_LAUNCHER=ccache $CMAKE_OPTIONS && \
    cmake --build build && \
    cpack --config build/CPackConfig.cmake -B /package
# CMake carries on without CUDA when a toolkit does not work.
RUN ! command -v nvcc || build/qfs --version | grep '^built in:.*cuda'

FROM $BASE
# Copied, since buildah's cache misses a change in what is only mounted, and would keep the old qfs.
COPY --from=build /package/qfs_*.deb /package/
RUN apt-get update -qq && \
    DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends /package/qfs_*.deb tini && \
    apt-get clean && rm -rf /package /var/lib/apt/lists/* && \
    ln -sf ../proc/self/mounts /etc/mtab
COPY examples/cluster/entrypoint.sh /usr/local/bin/qfs-entrypoint
# For NVIDIA's container runtime, which then brings in the driver's CUDA and NVML libraries.
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
# tini reaps what a probe leaves behind when the mount does not answer.
ENTRYPOINT ["tini", "--", "qfs-entrypoint"]
CMD ["--help"]
