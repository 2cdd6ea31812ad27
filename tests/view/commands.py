"""Seeded shell commands over a few names, so that they often meet."""

import itertools

from tests.view.trees import CACHE, Node, is_file, is_folder, template

FILE_NAMES = ["a", "b", "c", "x.log", "y.log", "d"]
FOLDER_NAMES = ["d", "d", "e", "e", "a", "out", CACHE]
FILE_MODES, FOLDER_MODES = [0o644, 0o755, 0o600], [0o755, 0o700, 0o750]
DEEPEST = 3


class Commands:
    """Makes up paths, files and commands for a tree."""

    def __init__(self, rng):
        self._rng, self._numbers = rng, itertools.count()

    def word(self):
        return f"w{next(self._numbers):06}"

    def file(self, large=False):
        return Node("file", 0o644, tuple(self.word() for _ in range(4)), large)

    def new_path(self, tree, names=FILE_NAMES):
        folders = [path for path in sorted(tree) if is_folder(tree[path]) and path.count("/") < DEEPEST - 1]
        folder = self._rng.choice(["", "", self._rng.choice(FOLDER_NAMES), *folders])
        return f"{folder}/{self._rng.choice(names)}".lstrip("/")

    def old_path(self, tree, wanted=lambda node: True, favoured=()):
        """A path of the tree, if it has one of the wanted kind."""
        paths = [path for path in sorted(tree) if wanted(tree[path])]
        if self._rng.random() < 0.7:
            paths = [path for path in paths if path in favoured] or paths
        return self._rng.choice(paths) if paths else self.new_path(tree)

    def edit(self, node):
        """A word of a file, and its replacement."""
        return self._rng.choice(node.words[1:]) if is_file(node) else self.word(), self.word()

    def create(self, path):
        node = self.file(large=self._rng.random() < 0.25)
        text = template(node.words, node.large).replace("\n", r"\n")
        return f"mkdir -p $(dirname {path}) && printf '{text}' 0 > {path} && touch -d @1000 {path}"

    def by_agent(self, tree, favoured):
        kinds = {"create": 5, "edit": 4, "remove": 3, "move": 6, "replace": 2, "swap": 2, "chain": 1}
        kinds |= {
            "copy": 1,
            "hard link": 0.5,
            "link": 1,
            "chmod": 2,
            "mkdir": 1,
            "empty": 1,
            "turn": 1,
            "pack": 1,
        }
        count = self._rng.choice([1, 1, 1, 2, 3])
        return "; ".join(self._command(kinds, tree, favoured) for _ in range(count))

    def by_user(self, tree, favoured):
        kinds = {"create": 4, "edit": 12, "remove": 1, "move": 1, "swap": 0.5, "chmod": 1, "mkdir": 0.5}
        kinds |= {"link": 0.3, "turn": 0.3, "forestall": 1, "add": 2}
        return self._command(kinds, tree, favoured)

    def _command(self, kinds, tree, favoured):
        rng = self._rng
        old, other = self.old_path(tree, favoured=favoured), self.old_path(tree)
        file, folder = self.old_path(tree, is_file, favoured), self.old_path(tree, is_folder, favoured)
        new = self.new_path(tree, FOLDER_NAMES if is_folder(tree.get(old)) else FILE_NAMES)
        match rng.choices(list(kinds), list(kinds.values()))[0]:
            case "create":
                return self.create(self.new_path(tree))
            case "forestall":
                return self.create(rng.choice(sorted(favoured) or [new]))
            case "add":
                return self.create(f"{folder}/{rng.choice(FILE_NAMES)}")
            case "edit":
                return self._edit_command(file, tree.get(file))
            case "remove":
                return f"rm -rf {old}"
            case "move":
                return f"mv -T {old} {new}"
            case "replace":
                return f"mv -T {file} {self.old_path(tree, is_file)}"
            case "swap":
                return f"test ! -e t && mv -T {old} t && mv -T {other} {old} && mv -T t {other}"
            case "chain":
                return f"mv -T {old} {new} && mv -T {other} {old}"
            case "copy":
                return f"cp -pRPT {old if not new.startswith(old) else file} {new}"
            case "hard link":
                return f"ln -T {file} {new}"
            case "link":
                return f"ln -sfT {rng.choice(FILE_NAMES + FOLDER_NAMES)} {self.new_path(tree)}"
            case "chmod":
                path, modes = rng.choice([(file, FILE_MODES), (folder, FOLDER_MODES)])
                test = "-d" if modes is FOLDER_MODES else "-f"
                return f"test {test} {path} && chmod {rng.choice(modes):o} {path}"
            case "mkdir":
                return f"mkdir -p {self.new_path(tree, FOLDER_NAMES)}"
            case "empty":
                return f"rm -rf {folder}; mkdir {folder}"
            case "turn":  # a folder into a file, or a file into a folder
                return f"rm -rf {old}; {self.create(old if is_folder(tree.get(old)) else f'{old}/a')}"
            case "pack":  # as gzip does: the content goes on under an ignored name, in other bytes
                return f"{self.create(self.new_path(tree, ['x.log', 'y.log']))} && rm {file}"

    def _edit_command(self, path, node):
        script = "s/{}/{}/".format(*self.edit(node))
        if self._rng.random() < 0.3:
            return f"sed -i {script} {path}"
        # The inode, size and mtime all stay as they were.
        rewrite = f'text=$(sed {script} {path}) && echo "$text" > {path}'
        return f'time=$(stat -L -c %y {path}) && {rewrite} && touch -d "$time" {path}'
