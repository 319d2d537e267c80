"""A real sshd on loopback, in front of a rig phone's file system with busybox or dash as its shell."""

import os
import shutil
import subprocess

from tests.rig.isolation import ADBD_ROOT
from tests.rig.phone import Phone, free_port, listening, wait_until

SSHD = ADBD_ROOT.parent / "sshd/usr/sbin/sshd"


def make_key(path):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", path], check=True)


def ssh_env(home):
    """The environment in which `ssh` reads the `ssh_config` in `home`, and not the user's."""
    (home / "bin").mkdir()
    (home / "bin/ssh").write_text(f'#!/bin/sh\nexec {shutil.which("ssh")} -F {home}/ssh_config "$@"\n')
    (home / "bin/ssh").chmod(0o755)
    return {"PATH": f"{home}/bin:{os.environ['PATH']}", "HILBENCH_DEVICE_DIR": ""}


class Board(Phone):
    """`env` puts an `ssh` on the PATH that reads this board's own configuration and host keys."""

    def __init__(self, profile, shell):
        super().__init__(profile, root=None)
        self._sshd = None
        shutil.rmtree(self.path("/data"))
        for folder in ("/tmp", "/run"):
            self.path(folder).mkdir()
        self.path("/system/bin/sh").unlink()
        shutil.copy(shutil.which(shell), self.path("/system/bin/sh"))
        self._mount("-t", "proc", "-o", "ro", "proc", self.path("/.proc"))
        home, port = self._home, free_port()
        for key in ("host_key", "user_key"):
            make_key(home / key)
        (home / "passwd").write_text("root:x:0:0::/:/bin/sh\nsshd:x:999:999::/:/bin/false\n")
        (home / "sshd_config").write_text(
            f"ListenAddress 127.0.0.1:{port}\nHostKey {home}/host_key\nAuthorizedKeysFile {home}/user_key.pub\n"
            f"StrictModes no\nPidFile none\n"
            "PasswordAuthentication no\nChrootDirectory /run/board\nSetEnv PATH=/system/bin\n"
        )
        (home / "known_hosts").write_text(f"[127.0.0.1]:{port} {(home / 'host_key.pub').read_text()}")
        (home / "ssh_config").write_text(
            f"Host Board\n  HostName 127.0.0.1\n  Port {port}\nHost *\n  IdentityFile {home}/user_key\n"
            f"  UserKnownHostsFile {home}/known_hosts\n  KexAlgorithms curve25519-sha256\n"
        )
        self.env = ssh_env(home)
        (home / "shadow").write_text("root:*:1::::::\n")
        # Its own /run and user database, so that the machine's stay as they are.
        start = (
            f"mount -t tmpfs -o mode=755 run /run && mkdir /run/sshd /run/board && "
            f"mount --rbind {self.path('/')} /run/board && "
            f"mount --bind {home}/passwd /etc/passwd && mount --bind {home}/shadow /etc/shadow && "
            f"exec {SSHD} -De -f {home}/sshd_config"
        )
        self._sshd = self._spawn("setpriv", "--pdeathsig", "KILL", "unshare", "--mount", "sh", "-c", start)
        wait_until(lambda: listening(port))
        self.address, self.port = f"ssh://root@127.0.0.1:{port}", port

    def forget_host_key(self):
        (self._home / "known_hosts").write_text("")

    def close(self):
        if getattr(self, "_sshd", None):
            self._sshd.kill()
            self._sshd.wait()
        super().close()
