"""One drawing function, shown either as pre-drawn frames or as a live widget."""

import base64
import html
import io
import itertools
import json
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any

from matplotlib.figure import Figure

_MAX_FRAMES = 100  # a frame adds 10 to 30 kB to the notebook and to its page
_DOTS_PER_INCH = 120
_PIXELS_PER_INCH = 100  # the size on screen, as for a notebook's ordinary figures

# Both scripts are attributes, so an explorer needs no unique id and its HTML is reproducible.
# The sliders start disabled: where scripts are stripped, they must not move over a frozen picture.
_ENABLE = "for (const s of this.closest('div').querySelectorAll('input')) s.disabled = false"
_SHOW_FRAME = (
    "let shown = 0;"
    "for (const s of this.querySelectorAll('input')) {"
    " const labels = JSON.parse(s.dataset.labels);"
    " shown = shown * labels.length + Number(s.value);"
    " s.nextElementSibling.textContent = labels[s.value];"
    " s.setAttribute('aria-valuetext', labels[s.value]); }"
    "this.querySelectorAll('img').forEach((frame, i) => {"
    " frame.style.display = i === shown ? 'block' : 'none'; })"
)


class Explorer:
    """A figure with sliders that works in a web page, without a kernel or a network.

    As the last value of a notebook cell, an explorer draws every combination of its sliders'
    values once, and the sliders then choose among those frames. Where scripts are forbidden,
    the opening frame remains. :meth:`live` gives the same figure as a Jupyter widget.

    Parameters
    ----------
    draw : callable
        ``draw(figure, **values)`` draws on an empty Matplotlib figure, which it may resize.
        Fix the axis limits, so that only the data move from frame to frame.
    sliders : mapping
        The values of each slider, by keyword of ``draw``: at most 100 combinations in all.
    alt : str
        What the figure shows, for readers who cannot see it.
    start : mapping, optional
        The opening value of any slider. The default is its first.

    Examples
    --------
    >>> def draw(figure, power):
    ...     figure.subplots().plot([x**power for x in range(5)])
    >>> Explorer(draw, sliders={"power": [1, 2, 3]}, alt="A power law", start={"power": 2})
    Explorer: A power law (power: 1 to 3)
    """

    def __init__(
        self,
        draw: Callable[..., object],
        *,
        sliders: Mapping[str, Iterable[Any]],
        alt: str,
        start: Mapping[str, Any] | None = None,
    ) -> None:
        if not alt.strip():
            raise ValueError("alt is empty; describe the figure for readers who cannot see it")
        self._draw = draw
        self._alt = alt
        self._sliders = _check_sliders(sliders)
        self._start = _start_positions(self._sliders, start or {})
        self._frames: dict[tuple[int, ...], str] = {}
        # Jupyter reports an error in _repr_html_ without failing the cell, so try `draw` now.
        self._frames[self._start] = self._image(self._start)

    def __repr__(self) -> str:
        ranges = ", ".join(
            f"{name}: {_label(values[0])} to {_label(values[-1])}"
            for name, values in self._sliders.items()
        )
        return f"Explorer: {self._alt} ({ranges})"

    def _repr_html_(self) -> str:
        parts = [
            _slider_html(name, values, position)
            for (name, values), position in zip(self._sliders.items(), self._start, strict=True)
        ]
        for positions in itertools.product(*(range(len(v)) for v in self._sliders.values())):
            if positions not in self._frames:
                self._frames[positions] = self._image(positions)
            display, onload = "none", ""
            if positions == self._start:
                display, onload = "block", f' onload="{_ENABLE}"'
            style = f"display: {display}; max-width: 100%"
            parts.append(f'<img {self._frames[positions]} style="{style}"{onload}>')
        body = "\n".join(parts)
        return f'<div class="cpc-explorer" oninput="{html.escape(_SHOW_FRAME)}">\n{body}\n</div>'

    def live(self) -> Any:
        """Return a Jupyter widget that calls ``draw`` afresh whenever a slider moves.

        It needs a running kernel and ``ipywidgets``, which comes with the ``notebooks`` extra.
        """
        try:
            import ipywidgets
        except ImportError as error:
            raise ImportError("live() needs ipywidgets; run `pip install ipywidgets`") from error

        sliders = [
            ipywidgets.SelectionSlider(
                options=[(_label(value), i) for i, value in enumerate(values)],
                value=position,
                description=name.replace("_", " "),
                style={"description_width": "initial"},
                continuous_update=False,
            )
            for (name, values), position in zip(self._sliders.items(), self._start, strict=True)
        ]
        picture = ipywidgets.HTML()

        def redraw(_change: object = None) -> None:
            image = self._image([slider.value for slider in sliders])
            picture.value = f'<img {image} style="max-width: 100%">'

        for slider in sliders:
            slider.observe(redraw, names="value")
        redraw()

        class LiveExplorer(ipywidgets.VBox):  # type: ignore[misc]
            def __repr__(self) -> str:
                # A saved notebook shows this text until it has a kernel again.
                return "Run the notebook to see the live version of this explorer."

        return LiveExplorer([*sliders, picture])

    def _values(self, positions: Sequence[int]) -> dict[str, Any]:
        sliders = zip(self._sliders.items(), positions, strict=True)
        return {name: values[position] for (name, values), position in sliders}

    def _figure(self, positions: Sequence[int]) -> Figure:
        figure = Figure(layout="constrained")
        self._draw(figure, **self._values(positions))
        return figure

    def _image(self, positions: Sequence[int]) -> str:
        """Draw one frame, and return the attributes of its ``img`` element."""
        figure, chosen, file = self._figure(positions), self._values(positions), io.BytesIO()
        figure.savefig(
            file,
            format="webp",
            dpi=_DOTS_PER_INCH,
            facecolor="white",
            bbox_inches=figure.bbox_inches,  # a tight box would change size from frame to frame
            pil_kwargs={"lossless": True, "quality": 25, "method": 2},
        )
        setting = ", ".join(f"{name} = {_label(value)}" for name, value in chosen.items())
        alt = html.escape(f"{self._alt} ({setting})")
        return (
            f'alt="{alt}" '
            f'width="{round(figure.get_figwidth() * _PIXELS_PER_INCH)}" '
            f'src="data:image/webp;base64,{base64.b64encode(file.getvalue()).decode()}"'
        )


def _check_sliders(sliders: Mapping[str, Iterable[Any]]) -> dict[str, list[Any]]:
    if not sliders:
        raise ValueError("sliders is empty; give one, as in sliders={'temperature': [0.5, 1, 2]}")
    listed = {}
    for name, values in sliders.items():
        if isinstance(values, str) or not isinstance(values, Iterable):
            raise TypeError(f"sliders[{name!r}] is {values!r}; give a list of the slider's values")
        listed[name] = list(values)
        if len(listed[name]) < 2:
            raise ValueError(f"sliders[{name!r}] is {listed[name]}; give at least two values")
    frames = math.prod(len(values) for values in listed.values())
    if frames > _MAX_FRAMES:
        raise ValueError(
            f"sliders has {frames:,} combinations of values; use at most {_MAX_FRAMES}, "
            "since each is stored as a picture"
        )
    return listed


def _start_positions(sliders: dict[str, list[Any]], start: Mapping[str, Any]) -> tuple[int, ...]:
    positions = dict.fromkeys(sliders, 0)
    for name, wanted in start.items():
        if name not in sliders:
            raise ValueError(f"start names {name!r}, which is no slider; use {list(sliders)}")
        matches = [i for i, value in enumerate(sliders[name]) if _same(value, wanted)]
        if not matches:
            choices = ", ".join(_label(value) for value in sliders[name])
            raise ValueError(f"start[{name!r}] is {wanted!r}; use one of its values: {choices}")
        positions[name] = matches[0]
    return tuple(positions.values())


def _same(value: Any, wanted: Any) -> bool:
    if isinstance(value, Real) and isinstance(wanted, Real):
        return math.isclose(value, wanted, abs_tol=1e-12)  # np.linspace rounds
    return bool(value == wanted)


def _label(value: Any) -> str:
    if isinstance(value, bool) or not isinstance(value, Real):
        return str(value)
    if isinstance(value, Integral) or abs(float(value)) >= 1000:
        return f"{float(value):,.0f}"
    return f"{round(float(value), 12) + 0.0:.3g}"  # neither 1e-17 nor -0 for a rounded zero


def _slider_html(name: str, values: list[Any], position: int) -> str:
    labels = [_label(value) for value in values]
    shown = html.escape(labels[position])
    return (
        '<label style="display: flex; align-items: center; gap: 0.75em; max-width: 32em; '
        f'margin: 0.4em 0"><span>{html.escape(name.replace("_", " "))}</span> '
        f'<input type="range" min="0" max="{len(values) - 1}" value="{position}" disabled '
        f'autocomplete="off" aria-valuetext="{shown}" '
        f'data-labels="{html.escape(json.dumps(labels))}" style="flex: 1; min-width: 4em"> '
        f'<span style="min-width: 4em">{shown}</span></label>'
    )
