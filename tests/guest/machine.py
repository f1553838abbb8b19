"""Runs a shell script in Debian's Linux 6.1 under qemu, with no network but its own loopback.

The processor is emulated: inside another virtual machine, KVM may open and then never boot.
"""

import subprocess
from pathlib import Path

from tests.support.mount import BUILD

PREFIX = BUILD / "guest"
DISK_SIZE = "16G"


def install() -> None:
    subprocess.run([Path(__file__).with_name("install.sh"), PREFIX], check=True)


def run(script: str, folder: Path, seconds: float) -> tuple[int, str]:
    """Gives the exit status and the output. The guest sees `folder`/exchange as /exchange."""
    exchange, disk, console = folder / "exchange", folder / "disk", folder / "console"
    exchange.mkdir()
    (exchange / "job").write_text(script)
    (exchange / "output").touch()
    subprocess.run(["mkfs.ext4", "-q", disk, DISK_SIZE], check=True, capture_output=True)
    share = "local,security_model=none,multidevs=remap"
    command = [
        *("qemu-system-x86_64", "-nodefaults", "-no-reboot", "-display", "none", "-nic", "none"),
        *("-accel", "tcg", "-cpu", "max", "-smp", "2", "-m", "4G", "-serial", f"file:{console}"),
        *("-kernel", PREFIX / "vmlinuz", "-initrd", PREFIX / "initrd"),
        # Code that moves at each exec would be translated again each time.
        *("-append", "console=ttyS0 quiet panic=-1 mitigations=off norandmaps"),
        *("-drive", f"file={disk},format=raw,if=virtio,cache=unsafe"),
        *("-virtfs", f"{share},mount_tag=host,path=/,readonly=on"),
        *("-virtfs", f"{share},mount_tag=exchange,path={exchange}"),
    ]
    try:
        subprocess.run(command, check=True, timeout=seconds)
    except subprocess.TimeoutExpired:
        pass
    finally:
        disk.unlink()
    output = (exchange / "output").read_text(errors="replace")
    if not (exchange / "status").exists():
        raise TimeoutError(f"the guest did not finish:\n{output}\n{console.read_text()}")
    return int((exchange / "status").read_text()), output
