"""Metrics, the health check and the helper for fstab."""

import os
import signal
import subprocess
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support import names, synthetic
from tests.support.models import exported
from tests.support.mount import QFS, TIMEOUT, mounted, qfs, status


def samples(text):
    families = text_string_to_metric_families(text.decode())
    return {sample.name: sample for family in families for sample in family.samples}


def test_metrics_are_the_counters_whatever_the_names(model, store, tmp_path):
    odd = store.rename(tmp_path / 'a"b\\c\nd')
    with mounted(odd, tmp_path / 'm"nt') as point:
        (point / names.view("m")).read_bytes()
        metrics = samples(qfs("status", "--prometheus", point).stdout)
        counters = status(point)
    assert metrics["qfs_up"][1:3] == ({"mountpoint": str(point)}, 1)
    assert 'a"b' in metrics["qfs_info"].labels["store"]
    numbers = {key: value for key, value in counters.items() if isinstance(value, int)}
    assert numbers["decoded_bytes"] > 0
    for key in numbers.keys() - {"worker_pid", "supervisor_pid"}:
        assert (metrics.get(f"qfs_{key}") or metrics[f"qfs_{key}_total"]).value == numbers[key]


def test_a_hung_mount_is_unhealthy(mount):
    point = mount()
    worker = status(point)["worker_pid"]
    os.kill(worker, signal.SIGSTOP)
    try:
        result = qfs("status", "--prometheus", "--timeout", "1", point, check=False)
    finally:
        os.kill(worker, signal.SIGCONT)
    assert result.returncode == 1
    assert b"has not answered in 1 s" in result.stderr
    assert {name: sample.value for name, sample in samples(result.stdout).items()} == {"qfs_up": 0}


@pytest.mark.skipif(os.geteuid() != 0, reason="mount(8) needs root")
def test_a_line_of_fstab(model, store, tmp_path):
    """The helper is put in place in a mount namespace of the test's own."""
    point = tmp_path / "mnt"
    point.mkdir()
    options = (
        "defaults,allow_other,cache_size=1M,raw_names,noatime,nofail,_netdev,x-systemd.automount"
        ",dtype=bf16,nodiratime,lazytime,nosymfollow,max_read=8192"
    )
    (tmp_path / "fstab").write_text(f"{store} {point} fuse.qfs {options} 0 0\n")
    script = f"""
        mount -t tmpfs tmpfs {Path("/sbin").resolve()}
        ln -s "$0" /sbin/mount.fuse.qfs
        mount --fake -a -T fstab
        ls mnt
        mount -a -T fstab
        trap 'umount mnt' EXIT
        mount -a -T fstab
        grep -c " $PWD/mnt fuse.qfs ro,.*noatime.*allow_other,max_read=8192" /proc/mounts
        "$0" status --prometheus mnt | grep ^qfs_cache_capacity | cut -d" " -f2
        ls mnt/m-bf16
    """
    command = ["unshare", "--mount", "sh", "-ec", script, QFS]
    result = subprocess.run(
        command, cwd=tmp_path, capture_output=True, timeout=TIMEOUT, check=False
    )
    assert (result.stdout.split(), result.stderr) == ([b"1", b"1048576", b"model.safetensors"], b"")


@pytest.mark.parametrize("option", ["strictatime", "nodiratime,lazytime", "max_read=4096"])
def test_usual_mount_options_work(option, store, mount):
    source = synthetic.write_model(store, "m", "Q8_0", {"w": (512, 512)})
    assert (mount("-o", option) / names.view("m")).read_bytes() == exported(source)
