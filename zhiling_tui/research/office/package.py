"""The archive of XML parts that an Office file is."""

import posixpath
import zipfile
from xml.etree.ElementTree import Element, fromstring

from zhiling_tui.research.office.convert import EXPANDED_LIMIT_MB


class TooLarge(Exception):
    """The archive expands past the limit."""


class Package:
    """An open Office file. Its XML comes without namespaces, which differ between editions of the format."""

    def __init__(self, path: str) -> None:
        self._archive = zipfile.ZipFile(path)
        self.names = self._archive.namelist()
        # zipfile stops at the size that a part declares, so the sum is a true bound.
        sizes = (part.file_size for part in self._archive.infolist() if "/media/" not in part.filename)
        if sum(sizes) > EXPANDED_LIMIT_MB << 20:
            raise TooLarge

    def data(self, name: str) -> bytes:
        return self._archive.read(name)

    def xml(self, name: str) -> Element:
        root = fromstring(self.data(name))
        for element in root.iter():
            element.tag = element.tag.rpartition("}")[2]
            element.attrib = {key.rpartition("}")[2]: value for key, value in element.attrib.items()}
        return root

    def links(self, name: str) -> dict[str, str]:
        """The parts that this one refers to, by id. With no name, those of the package itself."""
        folder, base = posixpath.split(name)
        if (part := posixpath.join(folder, "_rels", f"{base}.rels")) not in self.names:
            return {}
        targets = {link.get("Id", ""): link.get("Target", "") for link in self.xml(part)}
        return {
            id: posixpath.normpath(posixpath.join("/", folder, to)).lstrip("/") for id, to in targets.items()
        }

    def main_part(self) -> str:
        return next(part for part in self.links("").values() if part.startswith(("word/", "ppt/")))
