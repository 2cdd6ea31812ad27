"""A seeded random walk of two sessions and a user through one project, checked against the oracle."""

import copy
import os
import random
import re
import subprocess
import tempfile
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path

from tests.support.driver import Engine
from tests.support.model import call
from tests.view import trees
from tests.view.commands import Commands
from tests.view.engines import close_engine, open_engine
from tests.view.oracle import Clash, Open, Proposal
from tests.view.trees import differing, is_file, is_folder, read_tree, words_in
from zhiling_tui.base.errors import Refusal, UserError
from zhiling_tui.base.files import remove_layers
from zhiling_tui.changes.applying.undo import redo, undo
from zhiling_tui.sessions import events as ev
from zhiling_tui.sessions.store import SessionFiles

STEPS = {
    "command": 26,
    "tool": 14,
    "user": 22,
    "user_goes_back": 2,
    "apply_one": 10,
    "apply_all": 5,
    "discard_one": 5,
    "discard_all": 1,
    "undo": 8,
    "redo": 5,
    "restart": 2,
}


@dataclass
class Session:
    """A real session, beside what the oracle expects of it."""

    name: str
    engine: Engine
    pending: Proposal = field(default_factory=Proposal)
    undoable: list = field(default_factory=list)
    redoable: list = field(default_factory=list)

    @property
    def review(self):
        return self.engine.agent.review


def require_same(found, expected, what):
    wrong = {path: (found.get(path), expected.get(path)) for path in sorted(differing(found, expected))}
    assert not wrong, f"{what} is wrong (found, expected): {wrong}"


class Walk:
    """`project` must be empty, and the product's threshold for large files must be `trees.LARGE`."""

    def __init__(self, project, model, seed):
        self.counts = Counter()
        self._project, self._model, self._seed = project, model, seed
        self._rng = random.Random(seed)
        self._commands = Commands(self._rng)
        self._sessions, self._story = [], []
        self._disk, self._disk_before_user = {}, {}

    async def run(self, steps):
        self._furnish()
        try:
            for name in "AB":
                self._sessions.append(Session(name, await self._new_engine()))
            for _ in range(steps):
                await self._step()
        except Exception as error:
            error.add_note("\n".join([f"Seed {self._seed}:", *self._story]))
            raise
        finally:
            for session in self._sessions:
                await self._close(session)

    def _furnish(self):
        (self._project / ".gitignore").write_text(trees.GITIGNORE)
        paths = ["a", "b", "x.log", "d/a", "d/b", "d/y.log", "out/c", f"{trees.CACHE}/a"]
        large = self._rng.sample(paths, 3)
        for path in paths:
            self._disk[path] = self._commands.file(path in large)
        for path, mode in {"d": 0o750, "d/e": 0o700, "out": 0o755, trees.CACHE: 0o755}.items():
            self._disk[path] = trees.Node("folder", mode)
        trees.write_tree(self._project, self._disk)
        for path in paths:
            os.utime(self._project / path, (1000, 1000))
        self._story.append(f"large: {large}")

    async def _new_engine(self):
        return await open_engine(SessionFiles.new(self._project), self._model)

    async def _close(self, session):
        await close_engine(session.engine)
        remove_layers(session.engine.agent.log.files.changes)

    async def _step(self):
        [session] = self._rng.choices(self._sessions, [3, 1])
        [kind] = self._rng.choices(list(STEPS), list(STEPS.values()))
        self.counts["steps"] += 1
        try:
            await getattr(self, f"_{kind}")(session)
            session.pending.follow(self._disk)
            await self._check(session)
            self.counts["exact"] += 1
        except Open as reason:
            self._tell(session, f"open: {reason}")
            await self._wind_up(session)
        self._model.requests.clear()

    def _tell(self, session, what):
        self._story.append(f"{session.name}: {what}")

    def _view(self, session):
        session.pending.follow(self._disk)
        return session.pending.view(self._disk)

    def _disk_is(self, disk, writer=None):
        """Note that the disk was written, by the user or by a session."""
        for session in self._sessions:
            histories = [] if session is writer else [*session.undoable, *session.redoable]
            for proposal in [session.pending, *histories]:
                proposal.touched |= differing(self._disk, disk) & proposal.base.keys()
        self._disk = disk

    # Looking

    async def _look(self, session):
        """The view, once commands and tools have agreed on it."""
        engine, known = session.engine, self._disk | session.pending.proposed
        known = {path: node for path, node in known.items() if not is_folder(node)}
        paths = {self._commands.old_path(known, favoured=session.pending.base) for _ in range(3)}
        calls = {path: call("read_file", path=path) for path in sorted(paths)}
        calls["listing"] = call("run_shell", command=trees.LISTING)
        if self._rng.random() < 0.15:
            calls["search"] = call("search", pattern=f"^{trees.WORD}")
        order = self._rng.sample(list(calls), len(calls))
        results = dict(zip(order, await engine.results(*map(calls.get, order)), strict=True))
        assert results["listing"].rstrip().endswith("]") and "[Exit status 0" in results["listing"], results
        view = trees.parse_listing(results["listing"])

        def plain(path):
            """Not reached through a link."""
            return all(view[part].kind != "link" for part in [path, *trees.parents(path)] if part in view)

        for path in filter(plain, paths):
            words = tuple(re.findall(rf"^\d+\t({trees.WORD})$", results[path], re.MULTILINE))
            assert words == (view[path].words if path in view else ()), f"{path} is read as {results[path]}"
        for path in filter(plain, view.keys() | known.keys()):
            expected = trees.text_of(view[path]) if is_file(view.get(path)) else None
            assert _source_text(session, path) == expected, f"tools and commands disagree on {path}"
        if "search" in results:
            _check_search(results["search"], view)
        require_same(read_tree(self._project), self._disk, "the disk")
        return view

    async def _check(self, session):
        pending = session.pending
        require_same(await self._look(session), pending.view(self._disk), "the view")
        changes = session.review.changes.changes()
        flagged = {change.path for change in changes if change.conflict}
        assert bool(flagged) == bool(pending.clashes), f"clashes: {flagged}, expected {pending.clashes}"
        if not pending.vague:
            assert pending.together(flagged) == pending.together(pending.clashes), (flagged, pending.clashes)
        listed = {change.path for change in changes}
        files = {
            p for p in pending.base if not (is_folder(pending.base[p]) or is_folder(pending.proposed[p]))
        }
        assert files - pending.built <= listed <= pending.base.keys() - (pending.built & files), (
            f"the review lists {sorted(listed)}, expected {sorted(pending.base.keys() - pending.built)}"
        )
        self.counts["with a clash"] += bool(flagged)

    async def _wind_up(self, session):
        """Where the oracle has no single answer: check that nothing is lost, and start a new session."""
        pending, view = session.pending, await self._look(session)
        clashing = any(change.conflict for change in session.review.changes.changes())
        replaced = words_in(pending.base.values())
        proposed = words_in(node for path, node in pending.proposed.items() if path not in pending.built)
        lost = proposed - replaced - words_in(view.values())
        assert not lost, f"the session's {lost} left the view"
        hidden = words_in(self._disk.values()) - replaced - words_in(view.values())
        assert clashing or not hidden, f"the user's {hidden} is hidden, and no clash is shown"
        if self._rng.random() < 0.25:
            self._tell(session, "discard all")
            await session.review.discard(None)
            require_same(await self._look(session), self._disk, "the view after discarding all")
        else:
            self._tell(session, "apply all")
            refusal = await self._refusal(session.engine.apply())
            assert bool(refusal) == clashing, refusal or "a clash was applied"
            if not refusal:
                await self._require_safe_apply(session, view)
                left = {
                    path for path in differing(self._disk, view) if not _may_be_built(path, view, self._disk)
                }
                assert not left, f"{left} was not applied"
        await self._replace(session)

    async def _replace(self, session):
        await self._close(session)
        self._sessions[self._sessions.index(session)] = Session(session.name, await self._new_engine())

    async def _require_safe_apply(self, session, view):
        """Any apply leaves the view alone, and keeps on disk each file that the view still holds."""
        before = self._disk
        self._disk_is(read_tree(self._project))
        for path in differing(before, self._disk):
            assert self._disk.get(path) == view.get(path), f"{path} is neither as it was nor as reviewed"
        lost = (_contents(before) & _contents(view, built=False)) - _contents(self._disk)
        assert not lost, f"{lost} left the disk, but only half of a move was applied"
        require_same(await self._look(session), view, "the view after an apply")

    async def _refusal(self, work):
        """Why it was refused, if it was, in which case nothing may have been written."""
        try:
            await work
        except UserError as error:
            require_same(read_tree(self._project), self._disk, "the disk after a refusal")
            self.counts["refusals"] += 1
            return str(error)
        return None

    # The agent

    async def _command(self, session):
        before = self._view(session)
        command = self._commands.by_agent(before, session.pending.base)
        self._tell(session, command)
        _, after = _on_a_copy(before, lambda folder: _run(command, folder))
        await session.engine.shell(command)
        session.pending.record(self._disk, after)
        session.pending.classify(before, after, {change.path for change in session.review.changes.changes()})

    async def _tool(self, session):
        before, pending, commands = self._view(session), session.pending, self._commands
        name = self._rng.choice(["write_file", "edit_file", "edit_file", "delete_file", "move_file"])
        path = commands.old_path(before, lambda node: not is_folder(node), pending.base)
        if name == "write_file":
            path = self._rng.choice([path, commands.new_path(before), commands.new_path(before)])
            arguments = {"content": trees.text_of(commands.file())}
        elif name == "edit_file":
            arguments = dict(zip(("old", "new"), commands.edit(before.get(path)), strict=True))
        else:
            arguments = {"to": commands.new_path(before)} if name == "move_file" else {}
        works, after = _on_a_copy(before, lambda folder: _TOOLS[name](folder / path, folder, **arguments))
        changed = differing(before, after)
        if name in ("write_file", "edit_file") and any(before[p].large for p in changed & before.keys()):
            return  # at the real threshold, such a file is far too large for these tools
        if changed & pending.built:
            return  # build output is for commands to change
        self._tell(session, f"{name} {path} {arguments}")
        *_, result = await session.engine.results(
            call("read_file", path=path), call(name, path=path, **arguments)
        )
        assert session.engine.events(ev.ToolFinished)[-1].ok == works, result
        pending.record(self._disk, after)
        pending.built -= {parent for path in changed for parent in trees.parents(path)}
        pending.drop_emptied(self._disk, changed - after.keys())

    async def _restart(self, session):
        self._tell(session, "restart")
        await close_engine(session.engine)
        session.engine = await open_engine(session.engine.agent.log.files, self._model)

    # The user

    async def _user(self, session):
        concerned = session.pending.base.keys() | (session.undoable[-1].base if session.undoable else {})
        command = self._commands.by_user(self._disk, concerned)
        self._story.append(f"user: {command}")
        _run(command, self._project)
        self._disk_before_user = self._disk
        self._disk_is(read_tree(self._project))

    async def _user_goes_back(self, session):
        """As `git checkout FILE` does, to files that clash."""
        for path in sorted(session.pending.clashes):
            base = session.pending.base[path]
            if is_file(self._disk.get(path)) and (base is None or is_file(base)):
                self._story.append(f"user: puts {path} back")
                (self._project / path).unlink()
                trees.write_tree(self._project, {path: base} if base else {})
        self._disk_is(read_tree(self._project))

    def _name(self, session):
        """A pending file, or a folder above one."""
        pending = session.pending
        paths = sorted(pending.base.keys() - pending.built)
        if not paths:
            return None
        path = self._rng.choice(paths)
        return self._rng.choice([path, path, path, *trees.parents(path)])

    async def _apply_one(self, session):
        view = self._view(session)
        name = self._name(session)
        try:
            await self._apply(session, name)
        except Open as reason:
            self._tell(session, f"open: {reason}")
            if not await self._refusal(session.engine.apply(name)):
                await self._require_safe_apply(session, view)
            raise

    async def _apply_all(self, session):
        self._view(session)
        await self._apply(session, None)

    async def _apply(self, session, name):
        names = [name] if name else []
        self._tell(session, f"apply {name or 'all'}")
        try:
            disk, back = session.pending.apply(self._disk, name)
        except Clash:
            assert await self._refusal(session.engine.apply(*names)), "a clash was applied"
            return
        refusal = await self._refusal(session.engine.apply(*names))
        assert not (refusal and back.base), refusal
        self._disk_is(disk, session)
        if back.base:
            session.undoable.append(back)
            session.redoable.clear()
            self.counts["applies"] += 1

    async def _discard_one(self, session):
        self._view(session)
        if name := self._name(session):
            self._tell(session, f"discard {name}")
            before = copy.deepcopy(session.pending)
            try:
                session.pending.discard(self._disk, name)
            except Open:
                # Any part of the proposal may now go, but still nothing of the user's.
                session.pending = replace(before, built=set(before.base))
                raise
            finally:
                await session.review.discard([name])

    async def _discard_all(self, session):
        self._tell(session, "discard all")
        await session.review.discard(None)
        session.pending = Proposal()

    async def _undo(self, session):
        await self._reverse(session, undo, session.undoable, session.redoable)

    async def _redo(self, session):
        await self._reverse(session, redo, session.redoable, session.undoable)

    async def _reverse(self, session, work, history, opposite):
        self._view(session)
        self._tell(session, work.__name__)
        refusal = await self._refusal(session.review.write(work))
        if not history:
            assert refusal, f"there was nothing to {work.__name__}"
            return
        back = copy.deepcopy(history[-1])
        try:
            back.follow(self._disk)
            disk, forth = back.apply(self._disk)
        except Clash:
            assert refusal, f"{work.__name__} went over a clash"
            return
        except Open:
            before = self._disk
            self._disk_is(read_tree(self._project))
            removable = words_in(history[-1].base.values()) - words_in(history[-1].proposed.values())
            lost = words_in(before.values()) - words_in(self._disk.values()) - removable
            assert not lost, f"{work.__name__} lost {lost}"
            raise
        assert not refusal, refusal
        history.pop()
        if forth.base:
            opposite.append(forth)
        self._disk_is(disk, session)
        self.counts["undos and redos"] += 1


def _contents(tree, built=True):
    kept = [node for path, node in tree.items() if built or not _may_be_built(path, tree)]
    return {node.words for node in kept if is_file(node)}


def _may_be_built(path, *trees_with_it):
    nodes = [tree[path] for tree in trees_with_it if path in tree]
    return any(trees.in_cache(path, node) or trees.is_ignored(path, node) for node in nodes)


def _source_text(session, path):
    """Through the call that every file tool makes."""
    try:
        return session.review.changes.source(path).read_text()
    except Refusal:
        return None


def _check_search(result, view):
    found = set(re.findall(rf"^(.*):\d+:({trees.WORD})$", result, re.MULTILINE))
    there = {(path, word) for path, node in view.items() if is_file(node) for word in node.words}
    due = {(path, word) for path, word in there if not _may_be_built(path, view)}
    assert found <= there, f"search finds {found - there}"
    assert due <= found or "Next page" in result, f"search misses {due - found}"


def _run(command, folder):
    subprocess.run(["bash", "-c", command], cwd=folder, stderr=subprocess.DEVNULL)


def _on_a_copy(tree, work):
    """Whether the work can be done on a plain folder with this tree, and the tree that it leaves."""
    with tempfile.TemporaryDirectory() as folder:
        trees.write_tree(Path(folder), tree)
        try:
            work(Path(folder))
        except (OSError, RuntimeError):  # the second is a loop of links
            return False, tree
        return True, read_tree(folder)


def _write(file, folder, content):
    file.resolve().parent.mkdir(parents=True, exist_ok=True)
    file.write_text(content)


def _edit(file, folder, old, new):
    if old not in file.read_text():
        raise OSError
    file.write_text(file.read_text().replace(old, new))


def _delete(file, folder):
    file.unlink()


def _move(file, folder, to):
    if os.path.lexists(folder / to) or (file.is_dir() and not file.is_symlink()):
        raise OSError
    (folder / to).parent.resolve().mkdir(parents=True, exist_ok=True)
    file.rename(folder / to)


_TOOLS = {"write_file": _write, "edit_file": _edit, "delete_file": _delete, "move_file": _move}
