"""The notebooks' side of the project: what they call, and what runs them."""

from cdmirt.compendium.exhibits import Exhibits
from cdmirt.compendium.prose import as_text, say
from cdmirt.compendium.sliders import slider

__all__ = ["Exhibits", "as_text", "say", "slider"]
