"""A chart of speed against error, with a panel for each model and a point for each mode."""

from pathlib import Path

from matplotlib.figure import Figure
from promises import PROMISES
from worker import Figures

SMALLEST_ERROR = 1e-8  # f32 modes differ only by rounding, which a logarithmic axis cannot show
SPEEDS = {"after 32": "after 32, tokens/s", "corpus": "corpus, tokens/s", "images": "images/s"}


def draw(models: dict[str, dict[str, Figures]], file: Path) -> None:
    figure = Figure(figsize=(9, 4 * len(models)), layout="constrained")
    panels = figure.subplots(len(models), squeeze=False)[:, 0]
    for panel, (model, results) in zip(panels, models.items(), strict=True):
        known = next(iter(results.values()))
        error = "kl" if "kl" in known else "mean"
        speed = next(key for key in SPEEDS if key in known)
        for mode, figures in sorted(results.items(), key=lambda item: -item[1][speed]):
            point = (max(figures[error], SMALLEST_ERROR), figures[speed])
            ours = mode.startswith("ingot")
            panel.scatter(*point, label=mode, marker="*" if ours else "o", s=180 if ours else 40)
        for level, promise in PROMISES.items():
            panel.axvline(promise[error], color="grey", linestyle=":")
            where = {"transform": panel.get_xaxis_transform(), "color": "grey"}
            panel.text(promise[error], 0.02, f" {level.removeprefix('ingot-')}'s limit", **where)
        panel.set(title=model, xscale="log", ylim=(0, None), ylabel=SPEEDS[speed])
        panel.set_xlabel("mean KL from f32" if error == "kl" else "1 - mean cosine to f32")
        panel.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    figure.savefig(file, dpi=90)
