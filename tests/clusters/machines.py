"""Throwaway Linux machines: namespaces with their own network, processes, home and sshd.

They are joined to one another and have no route out. Making them takes root.
"""

import os
import shutil
import signal
import subprocess
import sys
import sysconfig
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

ADDRESSES = {"laptop": "192.0.2.1", "head": "192.0.2.2", "worker": "192.0.2.3"}
TRACKING_HOST = "mlflow.example.org"  # the manual's name, which here is the laptop's
INSIDE = Path("/run/machine")  # where each machine sees its own folder
HOME = INSIDE / "home"
ENVIRONMENT = {
    "HOME": HOME,
    "TMPDIR": INSIDE,
    "RAY_worker_niceness": 0,
    # The set-up's own pip command then finds all that it needs installed, or fails.
    "PIP_NO_INDEX": 1,
    "PIP_NO_BUILD_ISOLATION": 0,  # pip reads this one backwards
    "PIP_DISABLE_PIP_VERSION_CHECK": 1,
}

BOOT = f"""
hostname "$1"
mount -t tmpfs none /run
mount -t tmpfs none /var/log
mount -o bind,ro {sys.prefix} {sys.prefix}
mkdir /run/sshd {INSIDE}
mount --bind "$2" {INSIDE}
mount --bind {INSIDE}/passwd /etc/passwd
mount --bind {INSIDE}/hosts /etc/hosts
ip link set lo up
/usr/sbin/sshd -D -f {INSIDE}/sshd_config -E {INSIDE}/sshd.log &
wait
"""

SSHD = f"""
HostKey {INSIDE}/host_key
AuthorizedKeysFile {INSIDE}/authorized_keys
PidFile {INSIDE}/sshd.pid
AuthenticationMethods publickey
StrictModes no
SetEnv {" ".join(f"{name}={value}" for name, value in ENVIRONMENT.items())}
"""

# Notes each host that any Python process looks up or connects to.
WITNESS = f"""
import sys

def note(event, arguments):
    if event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    elif event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    with open("{INSIDE}/contacts", "a") as contacts:
        contacts.write(f"{{host or 'localhost'}}\\n")

sys.addaudithook(note)
"""


@dataclass(frozen=True)
class Machine:
    folder: Path
    init: int

    @property
    def home(self):
        return self.folder / HOME.name

    def start(self, *command, cwd=HOME, **options):
        variables = ENVIRONMENT | {"PATH": f"{HOME}/.corefgrid/venv/bin:{os.defpath}:/usr/sbin"}
        enter = ["nsenter", f"--target={self.init}", "--net", "--mount", "--pid", "--uts"]
        settings = [f"{name}={value}" for name, value in variables.items()]
        line = [*enter, "env", "-i", f"--chdir={cwd}", *settings, *map(str, command)]
        return subprocess.Popen(line, stdin=subprocess.DEVNULL, text=True, **options)

    def run(self, *command, status=0, **options):
        # A file and not a pipe, which ssh's lingering master would hold open.
        log = self.folder / f"command-{time.monotonic_ns()}.log"
        with log.open("w") as output:
            process = self.start(*command, stdout=output, stderr=output, **options)
        assert process.wait(timeout=900) == status, log.read_text()
        return log.read_text()

    def processes(self, name):
        """Their ids, as the machine numbers them."""
        rows = (row.split(None, 2) for row in self.run("ps", "-eo", "pid=,s=,comm=").splitlines())
        return [int(pid) for pid, state, command in rows if command == name and state != "Z"]

    def contacts(self):
        return set((self.folder / "contacts").read_text().split())


def wait_for(condition, what, seconds=300):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(1)


@contextmanager
def network(folder):
    """The machines by name. The laptop's `~/.ssh/corefgrid` opens each of them."""
    key = _new_key(folder / "key")
    with ExitStack() as stack:
        machines = {name: stack.enter_context(_machine(folder / name, key)) for name in ADDRESSES}
        laptop = machines["laptop"]
        (laptop.home / ".ssh").mkdir()
        shutil.copy(key, laptop.home / ".ssh" / "corefgrid")
        laptop.run("ip", "link", "add", "eth0", "type", "bridge")
        for name, machine in machines.items():
            if machine is not laptop:
                # From out here, where both machines' ids mean something.
                cable = f"add {name} type veth peer name eth0 netns {machine.init}".split()
                inside = ["nsenter", f"--target={laptop.init}", "--net"]
                subprocess.run([*inside, "ip", "link", *cable], check=True)
                laptop.run("ip", "link", "set", name, "master", "eth0", "up")
            machine.run("ip", "address", "add", f"{ADDRESSES[name]}/24", "dev", "eth0")
            machine.run("ip", "link", "set", "eth0", "up")
        yield machines


@contextmanager
def _machine(folder, key):
    _lend_packages(folder / HOME.name / ".corefgrid" / "venv")
    _new_key(folder / "host_key")
    (folder / "contacts").touch()
    shutil.copy(key.with_suffix(".pub"), folder / "authorized_keys")
    (folder / "sshd_config").write_text(SSHD)
    users = f"root:*:0:0::{HOME}:/bin/bash\nsshd:*:100:65534::/run/sshd:/bin/false\n"
    (folder / "passwd").write_text(users)
    hosts = {"localhost": "127.0.0.1", TRACKING_HOST: ADDRESSES["laptop"]} | ADDRESSES
    (folder / "hosts").write_text("".join(f"{ip} {name}\n" for name, ip in hosts.items()))
    spaces = ["--net", "--mount", "--pid", "--uts", "--mount-proc", "--fork", "--kill-child"]
    tied = ["setpriv", "--pdeathsig=KILL"]  # so that a killed test leaves no machine behind
    boot = ["bash", "-ec", BOOT, "-", folder.name, folder]
    with subprocess.Popen([*tied, "unshare", *spaces, *boot]) as box:
        children = Path(f"/proc/{box.pid}/task/{box.pid}/children")
        try:
            wait_for((folder / "sshd.pid").exists, "sshd", seconds=30)
            yield Machine(folder, int(children.read_text()))
        finally:
            # When a namespace's first process dies, the kernel ends the rest of it and no more.
            for init in children.read_text().split():
                os.kill(int(init), signal.SIGKILL)


def _new_key(path):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", path], check=True)
    return path


def _lend_packages(venv):
    """An environment with this one's dependencies, and without its editable corefgrid."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    [packages] = venv.glob("lib/python*/site-packages")
    # A folder that a .pth file names has its own .pth files ignored.
    (packages / "lent.pth").write_text(f"{sysconfig.get_path('purelib')}\nimport witness\n")
    (packages / "witness.py").write_text(WITNESS)
    script = (Path(sysconfig.get_path("scripts")) / "ray").read_text().partition("\n")[2]
    (venv / "bin" / "ray").write_text(f"#!{HOME}/.corefgrid/venv/bin/python\n{script}")
    (venv / "bin" / "ray").chmod(0o755)
