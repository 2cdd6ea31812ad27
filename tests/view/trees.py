"""A folder as a plain dictionary, and the made-up files that the random walk fills it with.

Every file is four words, each unique when written, between fixed rules. So all small files have one size
and all large ones another, lost content can be named, and a merge has exactly one right answer.
"""

import os
import re
import stat
from dataclasses import dataclass

LARGE = 2**16  # stands in for the product's threshold
WORD = r"w\d{6}"
UNTOUCHED = {".gitignore", ".zhiling"}
GITIGNORE = "*.log\nout/\n"
CACHE = "node_modules"


@dataclass(frozen=True)
class Node:
    """A file, folder or link. A file's first word is never edited, and a link's one word is its target."""

    kind: str
    mode: int = 0
    words: tuple[str, ...] = ()
    large: bool = False

    def __repr__(self):
        return f"<{'large ' if self.large else ''}{self.kind} {self.mode:o} {' '.join(self.words)}>"


def template(words, large):
    """A file's text, as a format for printf in the shell and `%` in Python, given one zero."""
    lines = [f"{word}\n-- rule {number}\n" for number, word in enumerate(words)]
    return "".join([lines[0], f"%0{LARGE if large else 1}d\n", *lines[1:]])


def text_of(node):
    return template(node.words, node.large) % 0


def file_node(mode, words, size):
    node = Node("file", mode, tuple(words), size > LARGE)
    assert len(words) == 4 and size == len(text_of(node)), f"{node} is damaged: {size} bytes"
    return node


def read_tree(root):
    tree = {}
    for folder, folders, files in os.walk(root):
        for name in {*folders, *files}:
            place = os.path.join(folder, name)
            path, status = os.path.relpath(place, root), os.lstat(place)
            if path.split("/")[0] in UNTOUCHED:
                continue
            if stat.S_ISLNK(status.st_mode):
                tree[path] = Node("link", words=(os.readlink(place),))
            elif stat.S_ISDIR(status.st_mode):
                tree[path] = Node("folder", stat.S_IMODE(status.st_mode))
            else:
                with open(place) as file:
                    text = file.read()
                words = re.findall(f"^{WORD}", text, re.MULTILINE)
                tree[path] = file_node(stat.S_IMODE(status.st_mode), words, len(text))
                assert text == text_of(tree[path]), f"{path} is damaged"
    return tree


def write_tree(root, tree):
    for path, node in sorted(tree.items()):
        place = root / path
        if node.kind == "link":
            place.symlink_to(node.words[0])
            continue
        if node.kind == "folder":
            place.mkdir()
        else:
            place.write_text(text_of(node))
        place.chmod(node.mode)


LISTING = r"find . -mindepth 1 -printf '%y|%m|%s|%P|%l\n'; grep -r '^w' .; true"


def parse_listing(output):
    """The tree that the command LISTING saw."""
    tree = {}
    for kind, mode, size, path, target in re.findall(
        r"^(\w)\|(\d+)\|(\d+)\|(.*)\|(.*)$", output, re.MULTILINE
    ):
        if path.split("/")[0] in UNTOUCHED:
            continue
        if kind == "l":
            tree[path] = Node("link", words=(target,))
        elif kind == "d":
            tree[path] = Node("folder", int(mode, 8))
        else:
            words = re.findall(rf"^\./{re.escape(path)}:({WORD})$", output, re.MULTILINE)
            tree[path] = file_node(int(mode, 8), words, int(size))
    return tree


def is_file(node):
    return node is not None and node.kind == "file"


def is_folder(node):
    return node is not None and node.kind == "folder"


def parents(path):
    """The folders above a path, innermost first."""
    parts = path.split("/")
    return ["/".join(parts[:count]) for count in range(len(parts) - 1, 0, -1)]


def below(path, paths):
    return {other for other in paths if other.startswith(f"{path}/")}


def differing(one, other):
    return {path for path in one.keys() | other.keys() if one.get(path) != other.get(path)}


def words_in(nodes):
    return {word for node in nodes if is_file(node) for word in node.words}


def in_cache(path, node):
    return CACHE in _folder_names(path, node)


def is_ignored(path, node):
    return "out" in _folder_names(path, node) or any(name.endswith(".log") for name in path.split("/"))


def _folder_names(path, node):
    return path.split("/") if is_folder(node) else path.split("/")[:-1]
