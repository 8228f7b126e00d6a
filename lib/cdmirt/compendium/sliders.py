"""Figures that a reader can move."""

from __future__ import annotations

from collections.abc import Callable
from inspect import signature
from typing import TYPE_CHECKING

from IPython import get_ipython
from IPython.display import DisplayHandle, display

from cdmirt.compendium.exhibits import picture

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def slider(draw: Callable[..., Figure], **ranges: tuple[float, float, float]) -> None:
    """Show `draw`'s figure with a slider for each `argument=(low, high, step)`.

    The sliders start at `draw`'s defaults. Where nobody can move them, as under papermill and on
    the site, the figure at those defaults stands alone. The figure is an ordinary output and no
    part of the widget, so a saved notebook keeps it when the kernel has stopped.
    """
    start = {name: signature(draw).parameters[name].default for name in ranges}
    handle = DisplayHandle()

    def show(publish: Callable[..., object], values: dict[str, float]) -> None:
        settings = ", ".join(f"{name} = {value:g}" for name, value in values.items())
        data, metadata = picture(draw(**values), f"The figure at {settings}.")
        publish(data, metadata=metadata, raw=True)

    if not _attended():
        show(display, start)
        return

    import ipywidgets as widgets

    def redraw(change: object) -> None:
        show(handle.update, {name: control.value for name, control in controls.items()})

    controls: dict[str, widgets.ValueWidget] = {}
    for name, (low, high, step) in ranges.items():
        whole = all(isinstance(value, int) for value in (low, high, step))
        controls[name] = (widgets.IntSlider if whole else widgets.FloatSlider)(
            start[name],
            min=low,
            max=high,
            step=step,
            description=name.replace("_", " "),
            continuous_update=False,
            style={"description_width": "initial"},
        )
        controls[name].observe(redraw, "value")
    display(widgets.VBox(list(controls.values())))
    show(handle.display, start)


def _attended() -> bool:
    """Front ends with a person at them offer the kernel their keyboard; batch runners do not."""
    kernel = getattr(get_ipython(), "kernel", None)
    return kernel is not None and bool(kernel.get_parent()["content"].get("allow_stdin"))
