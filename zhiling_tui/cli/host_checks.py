"""Doctor's rows about the host. Each is a mark, a subject and a verdict."""

import contextlib
import fcntl
import locale
import os
import re
import shutil
import ssl
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import getproxies

from zhiling_tui.base.errors import os_cause
from zhiling_tui.base.language import tr

_NETWORK = re.compile(r"nfs|cifs|smb|lustre|gpfs|beegfs|ceph|afs|9p|fuse\.(sshfs|glusterfs|rclone)")
_PROXIES = ("http", "https", "socks", "socks5", "socks5h")
_LITTLE_SPACE = 200 * 10**6


def proxy() -> Iterator[list[str]]:
    subject = tr("proxy", "代理")
    proxies = {kind: url for kind, url in getproxies().items() if kind in ("http", "https", "all")}
    if not proxies:
        yield ["✓", subject, tr("none", "未使用")]
    for kind, url in sorted(proxies.items()):
        shown = f"{kind.upper()}_PROXY={re.sub(r'[^/]*@', '', url)}"
        if problem := _proxy_problem(url):
            yield ["✗", subject, f"{shown}: {problem}"]
        else:
            yield ["✓", subject, shown]


def _proxy_problem(url: str) -> str:
    with contextlib.suppress(ValueError):
        parts = urlsplit(url if "://" in url else f"http://{url}")
        if parts.scheme in _PROXIES and parts.hostname and parts.port != 0:
            return ""
    return tr(
        "write it as http://host:port or socks5://host:port.",
        "请写成 http://主机:端口 或 socks5://主机:端口。",
    )


def certificates() -> list[str]:
    subject = tr("certificates", "证书")
    file, directory = (os.environ.get(name) or None for name in ("SSL_CERT_FILE", "SSL_CERT_DIR"))
    if directory and not any(map(os.path.isdir, directory.split(os.pathsep))):
        mend = tr("is no folder. Mend it or unset it.", "不是文件夹，请修正或取消该变量。")
        return ["✗", subject, f"SSL_CERT_DIR={directory} {mend}"]
    if not file:
        usual = tr(
            "the system's; SSL_CERT_FILE names a private authority",
            "使用系统证书；私有 CA 可用 SSL_CERT_FILE 指定",
        )
        return ["✓", subject, f"SSL_CERT_DIR={directory}" if directory else usual]
    try:
        ssl.create_default_context(cafile=os.path.expanduser(file))
    except OSError:
        mend = tr(
            "is no readable PEM file. Mend it or unset it.", "不是可读的 PEM 文件，请修正或取消该变量。"
        )
        return ["✗", subject, f"SSL_CERT_FILE={file} {mend}"]
    return ["✓", subject, f"SSL_CERT_FILE={file}"]


def terminal() -> list[list[str]]:
    term, encoding = os.environ.get("TERM", ""), locale.getpreferredencoding(False)
    doubts = []
    if os.environ.get("NO_COLOR"):
        colours = tr("no colours (NO_COLOR)", "无颜色（NO_COLOR）")
    elif os.environ.get("COLORTERM", "").lower() in ("truecolor", "24bit"):
        colours = tr("true colour", "真彩色")
    elif "256" in term or "kitty" in term:
        colours = tr("256 colours", "256 色")
    else:
        colours = ""
    if term in ("", "dumb") or not colours:
        doubts.append(
            tr(
                f"TERM={term} gives 16 colours at most. If yours can do more, set TERM=xterm-256color.",
                f"TERM={term} 最多只有 16 色。若终端支持，请设置 TERM=xterm-256color。",
            )
        )
    if "utf" not in encoding.lower():
        doubts.append(
            tr(
                f"The encoding is {encoding}, which garbles frames. Set LC_ALL=C.UTF-8.",
                f"编码为 {encoding}，边框会显示为乱码。请设置 LC_ALL=C.UTF-8。",
            )
        )
    in_tmux = bool(os.environ.get("TMUX"))
    if in_tmux:
        doubts += _tmux_doubts()
    subject = tr("terminal", "终端")
    facts = ", ".join([term, colours, encoding, *["tmux"] * in_tmux])
    return [["!", subject, doubt] for doubt in doubts] or [["✓", subject, facts]]


def _tmux_doubts() -> Iterator[str]:
    try:
        command = ["tmux", "display-message", "-p", "#{escape-time} #{client_utf8}"]
        answer = subprocess.run(command, capture_output=True, text=True, timeout=2, check=False).stdout
    except (OSError, subprocess.TimeoutExpired):
        return
    delay, _, utf8 = answer.strip().partition(" ")
    if delay.isdigit() and int(delay) > 50:
        yield tr(
            f"tmux holds Esc back for {delay} ms. Put `set -s escape-time 10` in ~/.tmux.conf.",
            f"tmux 会把 Esc 延迟 {delay} 毫秒。请在 ~/.tmux.conf 中加入 `set -s escape-time 10`。",
        )
    if utf8 == "0":
        yield tr(
            "tmux is not using UTF-8. Attach with `tmux -u`.", "tmux 未使用 UTF-8，请用 `tmux -u` 连接。"
        )


def folder(subject: str, path: Path, elsewhere: str) -> Iterator[list[str]]:
    try:
        with tempfile.TemporaryFile(dir=path, buffering=0) as file:
            file.write(b"x")
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                locks = True
            except OSError:
                locks = False
        free = shutil.disk_usage(path).free
    except OSError as error:
        verdict = tr(
            f"Cannot write in {path} ({os_cause(error)}). Mend that, or {elsewhere}.",
            f"无法写入 {path}（{os_cause(error)}）。请解决，或{elsewhere}。",
        )
        yield ["✗", subject, verdict]
        return
    if not locks:
        verdict = tr(
            f"{path} has no file locks. Mount it with them, or {elsewhere}.",
            f"{path} 不支持文件锁。请在挂载时启用，或{elsewhere}。",
        )
        yield ["✗", subject, verdict]
    elif free < _LITTLE_SPACE:
        verdict = tr(
            f"{path} has only {free // 10**6} MB free. Make room, or {elsewhere}.",
            f"{path} 仅剩 {free // 10**6} MB。请清理空间，或{elsewhere}。",
        )
        yield ["!", subject, verdict]
    else:
        facts = tr(
            f"writable, locks work, {free / 1e9:.1f} GB free", f"可写，支持文件锁，剩余 {free / 1e9:.1f} GB"
        )
        yield ["✓", subject, f"{path}: {facts}"]
    if _NETWORK.match(kind := _file_system(path)):
        verdict = tr(
            f"On a network mount ({kind}), changes from other hosts may show late. If so, {elsewhere}.",
            f"位于网络文件系统（{kind}），其他主机上的改动可能延迟显示。如有影响，请{elsewhere}。",
        )
        yield ["!", subject, verdict]


def _file_system(path: Path) -> str:
    kinds = {}
    with contextlib.suppress(OSError):
        for line in os.fsdecode(Path("/proc/self/mounts").read_bytes()).split("\n")[:-1]:
            _, point, kind = line.split(" ")[:3]
            kinds[Path(point.replace("\\040", " "))] = kind
    real = Path(os.path.realpath(path))
    return next((kinds[each] for each in (real, *real.parents) if each in kinds), "")
