"""Results as Markdown tables and plots."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from streamwatch.arrays import Floats
from streamwatch.files import replacing
from streamwatch.outputs import MARK, PLOT


@dataclass
class Table:
    title: str
    headings: Sequence[str]
    rows: list[Sequence[str]] = field(default_factory=list)

    def markdown(self) -> str:
        lines = [self.headings, ["---"] * len(self.headings), *self.rows]
        return f"### {self.title}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)


@dataclass
class Plot:
    name: str
    x_label: str
    y_label: str
    panels: dict[str, dict[str, tuple[Sequence[float], Sequence[float] | Floats]]] = field(default_factory=dict)
    """For each panel, each line's x values and its shares."""

    def add_cmc(self, panel: str, line: str, cmc: Floats) -> None:
        self.panels.setdefault(panel, {})[line] = range(1, len(cmc) + 1), cmc

    def save(self, folder: Path) -> None:
        from matplotlib.figure import Figure
        from matplotlib.ticker import MaxNLocator, PercentFormatter

        figure = Figure((4 * len(self.panels), 3.6), layout="constrained")
        for axes, (title, lines) in zip(
            figure.subplots(1, len(self.panels), squeeze=False)[0], self.panels.items(), strict=True
        ):
            for label, (x, y) in lines.items():
                axes.plot(x, y, marker=".", label=label)
            axes.set(title=title, xlabel=self.x_label, ylabel=self.y_label, ylim=(0, 1.02))
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
            axes.yaxis.set_major_formatter(PercentFormatter(1))
            axes.grid(alpha=0.3)
            axes.legend(fontsize="small", loc="lower right")
        with replacing(folder / f"{self.name}.png", PLOT) as temporary:
            figure.savefig(temporary, format="png", dpi=80, metadata={"Comment": MARK})


Result = Table | Plot


def percent(share: float) -> str:
    return f"{100 * share:.1f}"
