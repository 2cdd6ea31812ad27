"""Through `ssh -t` and a real sshd, over a link with 200 ms of round trip and 256 kbit/s each way."""

import contextlib
import os
import queue
import shlex
import shutil
import socket
import subprocess
import threading
import time
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from statistics import median

from benchmarks import user
from benchmarks.figures import Figures, Skipped, Stalled, p95
from benchmarks.model import Model
from benchmarks.programs import Program, set_up

ONE_WAY_S, BYTES_A_SECOND, PACKET = 0.1, 256_000 / 8, 1400


def in_background(work: Callable[..., None], *arguments: object) -> None:
    threading.Thread(target=work, args=arguments, daemon=True).start()


class Direction:
    """Queues without limit, so a sender that outruns the link falls behind."""

    def __init__(self) -> None:
        self.carried = 0
        self._queue: queue.SimpleQueue[tuple[float, bytes]] = queue.SimpleQueue()

    def take(self, source: socket.socket) -> None:
        free = 0.0  # when the line will have sent all that is queued
        with contextlib.suppress(OSError):
            while data := source.recv(PACKET):
                free = max(free, time.perf_counter()) + len(data) / BYTES_A_SECOND
                self._queue.put((free + ONE_WAY_S, data))
        self._queue.put((0, b""))

    def deliver(self, target: socket.socket) -> None:
        target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with contextlib.suppress(OSError):
            for due, data in iter(self._queue.get, (0, b"")):
                time.sleep(max(0, due - time.perf_counter()))
                target.sendall(data)
                self.carried += len(data)
            target.shutdown(socket.SHUT_WR)


def relay(listener: socket.socket, port: int, down: Direction) -> None:
    with listener:
        client, server = listener.accept()[0], socket.create_connection(("127.0.0.1", port))
    for direction, source, target in ((Direction(), client, server), (down, server, client)):
        in_background(direction.take, source)
        in_background(direction.deliver, target)


def start_sshd(sshd: str, keys: Path) -> int:
    """One of our own, which accepts only the key made here. Returns its port."""
    for name in ("host", "client"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", keys / name], check=True)
    (keys / "known_hosts").write_text(f"bench {(keys / 'host.pub').read_text()}")
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    (keys / "sshd_config").write_text(
        f'ListenAddress 127.0.0.1:{port}\nHostKey "{keys}/host"\nAuthorizedKeysFile "{keys}/client.pub"\n'
        "AuthenticationMethods publickey\nStrictModes no\nPidFile none\nPermitUserRC no\n"
    )
    if os.getuid() == 0:  # as root, sshd needs this empty folder, which its service makes at boot
        Path("/run/sshd").mkdir(mode=0o755, exist_ok=True)
    log = keys / "log"
    log.touch()
    server = subprocess.Popen([sshd, "-D", "-f", keys / "sshd_config", "-E", log], stdin=subprocess.DEVNULL)
    while "listening" not in log.read_text():
        if server.poll() is not None:
            raise Stalled(f"sshd did not start: {log.read_text()}")
        time.sleep(0.02)
    return port


def over_ssh(program: Program, sshd: str, down: Direction) -> Program:
    (keys := program.project.with_name("ssh")).mkdir()
    listener = socket.create_server(("127.0.0.1", 0))
    (keys / "config").write_text(
        f"HostName 127.0.0.1\nPort {listener.getsockname()[1]}\nHostKeyAlias bench\nBatchMode yes\n"
        f'IdentityFile "{keys}/client"\nIdentitiesOnly yes\nUserKnownHostsFile "{keys}/known_hosts"\n'
    )
    in_background(relay, listener, start_sshd(sshd, keys), down)
    remote = ["env", "-i", *map("=".join, program.env.items()), *program.command, str(program.project)]
    command = ["ssh", "-t", "-F", str(keys / "config"), "bench", f"echo Logged in; exec {shlex.join(remote)}"]
    return Program(command, program.project, program.env)


def measure(_: Namespace) -> Figures:
    sshd = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")
    if not (sshd and shutil.which("ssh")):
        raise Skipped("there is no sshd or no ssh. Install OpenSSH's server and client.")
    model, down = Model(), Direction()
    with set_up(model.url) as program:
        with program.launch() as terminal:
            user.first_key(terminal)  # fills the caches
        with over_ssh(program, sshd, down).launch() as terminal:
            typing = user.first_key(terminal)
            yield "From `ssh` to typing, ms", "Idle", 1000 * (typing - terminal.launched)
            yield "From the login to typing, ms", "Idle", 1000 * (typing - terminal.shown("Logged in"))
            user.read(terminal, user.ask(terminal, model, 150))
            for count, rate in ((0, 0), (4000, 400), (20_000, 2000)):
                column = f"{count:,} tokens at {rate:,}/s" if count else "Idle"
                time.sleep(2)  # for the link to empty
                received, carried = terminal.received, down.carried
                answer = user.ask(terminal, model, count, rate) if count else None
                time.sleep(0.5)
                typed = user.type_keys(terminal)
                if answer:
                    yield (
                        "The last token is late by, ms",
                        column,
                        1000 * (user.read(terminal, answer) - answer.ended),
                    )
                yield "Output, typing included, kB", column, (terminal.received - received) / 1000
                yield "The same on the wire, kB", column, (down.carried - carried) / 1000
                echoes = user.echoes_ms(terminal, typed)
                yield "Key echo, median, ms", column, median(echoes)
                yield "Key echo, p95, ms", column, p95(echoes)
            # A page for each repeat of the key is several times what the link carries.
            column, received = "PgUp held for 5 s", terminal.received
            for _ in range(150):
                terminal.press("\x1b[5~")
                time.sleep(1 / 30)
            released = terminal.press("§")
            yield "Key echo, median, ms", column, 1000 * (terminal.shown("§", released) - released)
            time.sleep(3)
            yield "The last page is late by, ms", column, 1000 * (terminal.last_frame()[0] - released)
            yield "Output, typing included, kB", column, (terminal.received - received) / 1000
