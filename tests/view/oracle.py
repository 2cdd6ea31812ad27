"""What a session's view must be, worked out on plain dictionaries with none of the product's code."""

from dataclasses import dataclass, field, replace

from tests.view.trees import below, differing, in_cache, is_file, is_folder, is_ignored, parents


class Clash(Exception):
    """The user and the session changed the same thing."""


class Open(Exception):
    """The rules allow more than one outcome, so only what holds for all of them can be checked."""


def merge(base, mine, proposed):
    """Three ways, word by word. None is a missing path."""
    if mine in (base, proposed):
        return proposed
    if any(map(is_folder, (base, mine, proposed))):
        raise Open("a folder changed on both sides")
    if base and mine and mine.words == base.words and not (is_file(proposed) and not base.large):
        raise Open("only the mode changed, under a removal or of a large file")
    if mine and proposed and mine.words == proposed.words and not (base and base.words == mine.words):
        raise Open("both sides have the same content, in different modes")
    if not all(is_file(node) and not node.large for node in (base, mine, proposed)):
        if base and base.words in (mine and mine.words, proposed and proposed.words):
            raise Open("one side changed only the mode")
        raise Clash
    words = tuple(map(_pick, base.words, mine.words, proposed.words))
    if len({base.mode, mine.mode, proposed.mode}) == 3:
        raise Open("both sides changed the mode")
    return replace(base, words=words, mode=_pick(base.mode, mine.mode, proposed.mode))


def _pick(base, mine, proposed):
    if base not in (mine, proposed) and mine != proposed:
        raise Clash
    return mine if proposed == base else proposed


def _origin(node):
    """What tells a file from others through its edits."""
    return node.words[0] if node and node.words else None


@dataclass
class Proposal:
    """Changes to a tree: a session's pending ones, or those that an undo or a redo would make."""

    base: dict = field(default_factory=dict)
    proposed: dict = field(default_factory=dict)
    moves: dict = field(default_factory=dict)  # the source of each destination
    vague: set = field(default_factory=set)  # paths that may or may not count as halves of a move
    built: set = field(default_factory=set)  # build output
    clashes: set = field(default_factory=set)
    touched: set = field(default_factory=set)  # written on disk by somebody else, if only to put it back

    def view(self, disk):
        return {path: node for path, node in (disk | self.proposed).items() if node}

    def forget(self, paths):
        for path in list(paths):
            del self.base[path], self.proposed[path]
        self.moves = {to: source for to, source in self.moves.items() if {to, source} <= self.base.keys()}
        for marked in (self.vague, self.built, self.clashes, self.touched):
            marked &= self.base.keys()

    def _forget_unchanged(self):
        self.forget([path for path in self.base if self.base[path] == self.proposed[path]])

    def together(self, paths):
        """These paths, and all that are tied to them by moves."""
        tied = set(paths)
        while more := {end for move in self.moves.items() if tied & set(move) for end in move} - tied:
            tied |= more
        return tied

    # The session changes its view

    def record(self, disk, after):
        before = self.view(disk)
        changed = differing(before, after)
        if changed & self.together(self.clashes) and len(changed | self.together(self.clashes)) > 1:
            self.vague |= changed
        for path in changed:
            self.base.setdefault(path, disk.get(path))
            self.proposed[path] = after.get(path)
        earlier = dict(self.moves)
        self._forget_unchanged()
        self._find_moves(before, earlier)

    def _find_moves(self, before, earlier):
        replaced = [path for path in self.base if _origin(self.base[path]) != _origin(self.proposed[path])]
        self.moves = {}
        for origin in {_origin(self.base[path]) for path in replaced} - {None}:
            sources = [path for path in replaced if _origin(self.base[path]) == origin]
            arrivals = [path for path in replaced if _origin(self.proposed[path]) == origin]
            if len(sources) == len(arrivals) == 1 and is_file(self.base[sources[0]]):
                [source], [to] = sources, arrivals
                holder = next((path for path in earlier if earlier[path] == source), source)
                known = [node.words for node in (self.base[source], before.get(holder)) if node]
                if to == holder or self.proposed[to].words in known:
                    self.moves[to] = source
                    continue
            if arrivals:
                self.vague |= {*sources, *arrivals}
        for path in replaced:  # a file that was written afresh and then moved may count as the old one
            origin = _origin(before.get(path))
            afresh = origin and self.base[path] and path not in earlier and origin != _origin(self.base[path])
            if afresh and (went := {to for to in replaced if _origin(self.proposed[to]) == origin} - {path}):
                self.vague |= {path, *went}
        for to, source in earlier.items():
            if self.moves.get(to) != source and self.proposed.get(to):
                self.vague |= {to, source} & self.base.keys()

    def classify(self, before, after, in_review):
        """Note which of a command's changes are build output. Where either is right, the review decides."""
        changed = differing(before, after)
        gone = {
            p for p in changed & before.keys() if p not in after or _origin(before[p]) != _origin(after[p])
        }
        destroyed = any(
            is_file(before[path])
            and before[path] == self.base.get(path)
            and not in_cache(path, before[path])
            and _origin(before[path]) not in map(_origin, after.values())
            for path in gone - after.keys()
        )
        for path in changed & self.base.keys():
            base, node, source = self.base[path], self.proposed[path] or self.base[path], self.moves.get(path)
            moved_here = source in gone and not in_cache(source, node)
            may_be_archive = destroyed and path not in before
            ordinary = not in_cache(path, node) and (base or not is_ignored(path, node) or may_be_archive)
            from_nothing = not (gone or base or source or path in before or path in self.vague)
            if moved_here or ordinary or (path in in_review and not from_nothing):
                self.built.discard(path)
            else:
                self.built.add(path)
        for folder in (changed & self.base.keys()) - self.built:
            if is_folder(self.base[folder]) and not is_folder(self.proposed[folder]):
                self.built -= below(folder, self.built)  # all that goes with it must be reviewed too

    # The disk changes under it

    def follow(self, disk):
        """Merge what changed on disk. Raises Open without changing anything."""
        stale = {path for path in self.base if disk.get(path) != self.base[path]}
        if any(self.base.get(path) and self.base[path].large for path in self.touched - stale):
            raise Open("a large file was touched")
        if stale & self.vague:
            raise Open("what may be a move changed on disk")
        merged, clashes = {}, set()
        destinations = {source: to for to, source in self.moves.items()}
        for path in stale:
            base, mine, to = self.base[path], disk.get(path), destinations.get(path, path)
            if path in self.built:
                if not is_file(mine) or is_folder(self.proposed[path]) or is_folder(base):
                    raise Open("build output met something other than a file")
                merged[path] = mine
                continue
            if to != path and not (is_file(mine) and not mine.large and not base.large):
                raise Open("the source of a move is gone, or large")
            if to != path and self.proposed[path] and path not in self.moves:
                raise Open("the edit may be meant for what took the place of a moved file")
            if path in self.moves and to == path and (base or mine == self.proposed[path]):
                raise Open("what a move replaces has changed")
            try:
                merged[to] = merge(base, mine, self.proposed[to])
            except Clash:
                clashes.add(path)
        if self.together(clashes) & (stale - clashes):
            raise Open("one half of a move merges and another clashes")
        kept = self._kept_folders(disk, self.proposed | merged)
        self.base |= {path: disk.get(path) for path in stale - clashes}
        self.proposed |= merged
        self.clashes = clashes
        self.forget(kept)
        self._forget_unchanged()

    @staticmethod
    def _kept_folders(disk, proposed):
        """The removed folders that stay, because the user put something in them."""
        view = {path: node for path, node in (disk | proposed).items() if node}
        kept = set()
        for path in view:
            for parent in parents(path):
                if parent not in view and is_folder(disk.get(parent)):
                    kept.add(parent)
                elif not is_folder(view.get(parent)):
                    raise Open("a path has lost its folder")
        return kept

    # The user decides

    def _select(self, name, needs):
        """The changes at or below a name, with those that cannot be parted from them."""
        if name is None:
            chosen = self.base.keys() - self.built
        else:
            chosen = ({name} & self.base.keys()) | below(name, self.base)
        while True:
            more = self.together(chosen) | {other for path in chosen for other in needs(path)}
            if more == chosen:
                break
            chosen = more
        if name is not None and chosen & self.vague:
            raise Open("what may be half of a move was named")
        if name is not None and chosen & self.built:
            raise Open("build output was named")
        if chosen & self.built & set(self.moves.values()):
            raise Open("what was moved out of a cache may stay there too")
        return chosen

    def _needed_for(self, path, old, new):
        """To take a path from one tree to another: the folders above it, and the end of what was in it."""
        above = {p for p in parents(path) if p in old and not is_folder(old[p])} if new[path] else set()
        inside = below(path, old) if is_folder(old[path]) and not is_folder(new[path]) else set()
        return above | inside

    def apply(self, disk, name=None):
        """Returns the new disk, and the proposal that takes it back."""
        chosen = self._select(name, lambda path: self._needed_for(path, self.base, self.proposed))
        if chosen & self.clashes:
            raise Clash
        after = {path: node for path, node in (disk | {p: self.proposed[p] for p in chosen}).items() if node}
        for folder in sorted({parent for path in chosen for parent in parents(path)} - chosen, reverse=True):
            if folder in self.base and self.proposed[folder] is None and not below(folder, after):
                chosen.add(folder)
                del after[folder]
        back = Proposal(
            base={path: after.get(path) for path in chosen},
            proposed={path: disk.get(path) for path in chosen},
            moves={source: to for to, source in self.moves.items() if to in chosen},
            vague=self.vague & chosen,
        )
        self.forget(chosen)
        return after, back

    def discard(self, disk, name):
        chosen = self._select(name, lambda path: self._needed_for(path, self.proposed, self.base))
        if chosen & self.together(self.clashes) and any(map(is_folder, map(self.proposed.get, chosen))):
            raise Open("a folder was discarded along with a clash")
        self.forget(chosen)
        self.drop_emptied(disk, chosen)

    def drop_emptied(self, disk, paths):
        """A new folder goes with the last thing in it."""
        for folder in sorted({parent for path in paths for parent in parents(path)}, reverse=True):
            is_new = is_folder(self.proposed.get(folder)) and not is_folder(self.base[folder])
            if is_new and not below(folder, self.view(disk)):
                if self.base[folder] or folder in self.built:
                    raise Open("a folder that replaces a file, or was built, is left empty")
                self.forget([folder])
