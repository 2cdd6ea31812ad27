"""The full-screen workspace. The only package that imports Textual."""

import sys
from types import ModuleType

# Textual's command palette, which is not used, would bring in a dozen widgets: a tenth of the imports' time.
_palette = ModuleType("textual.command")
vars(_palette).update(
    dict.fromkeys(("CommandListItem", "CommandPalette", "Provider", "SimpleProvider"), object)
)
vars(_palette).update(dict.fromkeys(("DiscoveryHit", "Hit", "Hits"), object))
sys.modules.setdefault(_palette.__name__, _palette)
