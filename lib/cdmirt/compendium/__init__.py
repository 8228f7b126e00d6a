"""The notebooks' side of the project: what they call, and what runs them."""

import lazy_loader

# Loaded on first use, so that a command does not wait for the estimators and the plots.
__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__,
    submod_attrs={"exhibits": ["Exhibits"], "prose": ["as_text", "say"], "sliders": ["slider"]},
)
