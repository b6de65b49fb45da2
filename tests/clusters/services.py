"""What a cluster leans on: PostgreSQL, MinIO as its S3, and an MLflow server over both."""

import ctypes
import glob
import os
import re
import secrets
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
import urllib.request
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event, Thread
from unittest.mock import patch

import psutil

from tests.clusters.machines import ADDRESSES, TRACKING_HOST, wait_for
from tests.commands import ROOT

HOST = ADDRESSES["laptop"]
S3, GATE, MLFLOW = 8333, 9000, 5000
BUCKET = "my-bucket"
_NETWORK_NAMESPACE = 0x40000000


def documented_server_command():
    manual = (ROOT / "docs" / "guides" / "clusters.md").read_text().replace("\\\n", "")
    [command] = re.findall(r"^mlflow server .*", manual, re.MULTILINE)
    return shlex.split(command)


def program(name):
    places = [Path(sys.prefix) / "minio" / "bin", *glob.glob("/usr/lib/postgresql/*/bin")]  # noqa: PTH207
    found = shutil.which(name, path=os.pathsep.join([os.environ["PATH"], *map(str, places)]))
    assert found, f"{name} is not installed: `make cluster-test` installs it"
    return found


@contextmanager
def on_network_of(machine):
    """This thread, and the threads and processes that it starts, see that network alone."""

    def enter(file):
        assert ctypes.CDLL(None).setns(file.fileno(), _NETWORK_NAMESPACE) == 0

    with Path("/proc/thread-self/ns/net").open() as own:
        with Path(f"/proc/{machine.init}/ns/net").open() as other:
            enter(other)
        try:
            yield
        finally:
            enter(own)


def kill(process):
    """A process that a test started, and all that it started in turn, with no warning."""
    with suppress(psutil.NoSuchProcess):
        top = psutil.Process(process.pid)
        for member in [*reversed(top.children(recursive=True)), top]:
            with suppress(psutil.NoSuchProcess):
                member.kill()
    process.wait()


def answers(port, path=""):
    try:
        urllib.request.urlopen(f"http://{HOST}:{port}/{path}", timeout=5).close()
    except OSError:
        return False
    return True


class Relay:
    """Passes traffic on to S3. `before` is called with each request's first line, and may wait."""

    def __init__(self, address, before):
        self.server, self.before = socket.create_server(address), before
        Thread(target=self._accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.server.shutdown(socket.SHUT_RDWR)
        self.server.close()

    @property
    def url(self):
        return "http://{}:{}".format(*self.server.getsockname())

    def _accept(self):
        with suppress(OSError):
            while near := self.server.accept()[0]:
                far = socket.create_connection((HOST, S3))
                for pair in ((near, far), (far, near)):
                    Thread(target=self._relay, args=pair, daemon=True).start()

    def _relay(self, source, target):
        with suppress(OSError), source:
            while data := source.recv(2**16):
                if re.match(rb"(GET|HEAD|PUT|POST|DELETE) /", data):
                    self.before(data.partition(b"\r\n")[0].decode())
                target.sendall(data)
        with suppress(OSError):
            target.shutdown(socket.SHUT_RDWR)


class Gate(Relay):
    """For the nodes' traffic. While it is shut, uploads of one kind stall."""

    def __init__(self):
        self.opened, self.holding = Event(), Event()
        self.opened.set()
        self.held = "last.ckpt"
        super().__init__((HOST, GATE), self._hold)

    def shut(self, held="last.ckpt"):
        self.held = held
        self.holding.clear()
        self.opened = Event()

    def let_one_through(self):
        held = self.opened
        self.shut(self.held)
        held.set()

    def _hold(self, request):
        opened = self.opened
        if request.startswith("PUT ") and self.held in request and not opened.is_set():
            self.holding.set()
            opened.wait()


@dataclass
class Services:
    folder: Path
    stack: ExitStack
    secret: str = field(default_factory=lambda: secrets.token_hex(16))

    def variables(self, port=GATE):
        return {
            "AWS_ACCESS_KEY_ID": "corefgrid-test-key",
            "AWS_SECRET_ACCESS_KEY": self.secret,
            "AWS_ENDPOINT_URL": f"http://{HOST}:{port}",
            "AWS_EC2_METADATA_DISABLED": "true",
            "MLFLOW_DISABLE_TELEMETRY": "true",
        }

    @property
    def tracking_uri(self):
        """The server asks for no password. This one is there to be kept out of the logs."""
        return f"http://ann:{self.secret[::-1]}@{TRACKING_HOST}:{MLFLOW}"

    def s3(self):
        import boto3

        key, secret, endpoint, *_ = self.variables(S3).values()
        return boto3.client("s3", "us-east-1", None, False, None, endpoint, key, secret)

    def objects(self, prefix=""):
        pages = self.s3().get_paginator("list_objects_v2").paginate(Bucket=BUCKET, Prefix=prefix)
        return [
            entry["Key"] for page in pages for entry in page.get("Contents", ()) if entry["Size"]
        ]

    def start(self, name, *command, **options):
        # In namespaces that end with this process, so that a killed test leaves nothing behind.
        spaces = ["--pid", "--ipc", "--mount-proc", "--fork", "--kill-child"]
        command = ["setpriv", "--pdeathsig=KILL", "unshare", *spaces, *command]
        with (self.folder / f"{name}.log").open("a") as log:
            process = subprocess.Popen(command, stdout=log, stderr=log, cwd=self.folder, **options)
        self.stack.callback(kill, process)
        return process

    def start_postgres(self):
        data, user = self.folder / "postgres", {"user": "nobody", "cwd": self.folder}
        data.mkdir()
        shutil.chown(data, "nobody")  # it refuses to run as root
        create = [program("initdb"), "--auth=trust", "--username=mlflow", "--no-sync", data]
        subprocess.run(create, check=True, capture_output=True, **user)
        private = ["setpriv", "--reuid=nobody", "--pdeathsig=KILL", program("postgres")]
        options = ["-D", data, "-h", "127.0.0.1", "-k", "", "-c", "dynamic_shared_memory_type=mmap"]
        self.start("postgres", *private, *options)
        ready = [program("pg_isready"), "--quiet", "--host=127.0.0.1"]
        wait_for(lambda: subprocess.run(ready).returncode == 0, "PostgreSQL")
        database = [program("createdb"), "--host=127.0.0.1", "--username=mlflow", "mlflow"]
        subprocess.run(database, check=True)

    def start_s3(self):
        key, secret, *_ = self.variables().values()
        settings = {"ROOT_USER": key, "ROOT_PASSWORD": secret, "UPDATE": "off", "BROWSER": "off"}
        variables = {f"MINIO_{name}": value for name, value in settings.items()}
        variables |= {"HOME": str(self.folder), "PATH": os.environ["PATH"]}
        self.start("s3", program("minio"), "server", f"--address={HOST}:{S3}", "s3", env=variables)
        wait_for(lambda: answers(S3, "minio/health/cluster"), "S3")
        self.s3().create_bucket(Bucket=BUCKET)

    def start_mlflow(self):
        """By the manual's command, word for word, where its host's name means this machine."""
        (self.folder / "hosts").write_text(f"127.0.0.1 localhost\n{HOST} {TRACKING_HOST}\n")
        named = ["sh", "-c", 'mount --bind hosts /etc/hosts && exec "$@"', "-"]
        small = {"MLFLOW_WORKERS": "1", "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
        path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
        variables = os.environ | self.variables(S3) | small | path
        self.mlflow = self.start("mlflow", *named, *documented_server_command(), env=variables)

    def wait_for_mlflow(self):
        wait_for(lambda: answers(MLFLOW, "health"), "MLflow")


@contextmanager
def services(machine):
    """On that machine's network, which the calling thread joins."""
    with ExitStack() as stack:
        stack.enter_context(on_network_of(machine))
        # Not under pytest's own folder, which only its owner can enter.
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="services-")))
        folder.chmod(0o755)
        running = Services(folder, stack)
        look_up = socket.getaddrinfo

        def as_the_machines_do(host, *rest, **options):
            return look_up(HOST if host == TRACKING_HOST else host, *rest, **options)

        stack.enter_context(patch("socket.getaddrinfo", as_the_machines_do))
        running.start_postgres()
        running.start_mlflow()
        running.start_s3()
        running.gate = stack.enter_context(Gate())
        running.wait_for_mlflow()
        yield running
