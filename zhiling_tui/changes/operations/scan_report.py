"""What a listing or a search left out, and how the model is told."""

from dataclasses import dataclass, field

_MOST_NAMES = 8
_WORDING = {
    "denied": "denied by the user's rules",
    "asks": "the user's rules ask first, so give one as `path`",
    "link": "links, which are followed only when given as `path`",
    "pdf": "PDFs, which read_file reads",
    "unreadable": "unreadable",
    "ignored": "git-ignored, unless given as `path`",
    "binary": "binary",
    "inner link": "links within this folder",
}
_EXPECTED = ("ignored", "binary", "inner link")  # worth a word only when nothing was found


@dataclass
class ScanReport:
    """How many files were searched, and for each reason to skip one, a count and some names."""

    searched: int = 0
    counts: dict[str, int] = field(default_factory=dict)
    names: dict[str, list[str]] = field(default_factory=dict)

    def add(self, reason: str, name: str) -> None:
        self.counts[reason] = self.counts.get(reason, 0) + 1
        self.names[reason] = sorted([*self.names.get(reason, []), name], key=_prominence)[:_MOST_NAMES]

    def notes(self, found_any: bool) -> list[str]:
        notes = []
        for reason, wording in _WORDING.items():
            if reason in self.counts and not (found_any and reason in _EXPECTED):
                more = self.counts[reason] - len(self.names[reason])
                names = ", ".join(self.names[reason]) + (f" and {more:,} more" if more else "")
                notes.append(f"[Skipped ({wording}): {names}]")
        return notes


def _prominence(name: str) -> tuple[int, bool, bool]:
    """Names near the top come first, and among those folders, since they may hide the most."""
    return name.rstrip("/").count("/"), not name.endswith("/"), name.startswith(".")
