"""Tables as Markdown, their places in docs/performance.md, and the README's chart."""

import re
import statistics

import matplotlib.pyplot as plt

from tests.bench.measure import Row, Tables
from tests.bench.reading import FORMATS
from tests.support.mount import ROOT


def _cell(value: str | float) -> str:
    if isinstance(value, str):
        return value
    return f"{value:.0f}" if value >= 100 else f"{value:.1f}" if value >= 10 else f"{value:.2f}"


def markdown(title: str, rows: list[Row]) -> str:
    columns = list(dict.fromkeys(column for row in rows for column in row))
    lines = [f"### {title}", "", f"| {' | '.join(columns)} |", f"|{'---|' * len(columns)}"]
    lines += [f"| {' | '.join(_cell(row.get(key, '')) for key in columns)} |" for row in rows]
    return "\n".join(lines) + "\n"


def _draw_chart(tables: Tables) -> None:
    """The 2 GB loads. A bar is the median over the four main formats."""

    def median(column: str) -> float:
        rows = [row for row in tables["First loads"] if row["View GB"] == "2"]
        return statistics.median(float(row[column]) for row in rows if row["Format"] in FORMATS)

    plain = median("plain GB/s")
    bars = {
        "qfs as root, source cached": plain * median("root, cached"),
        "qfs as root, source on disk": plain * median("root, cold"),
        "plain bf16 file, on disk": plain,
        "qfs as a user, source on disk": plain * median("user, cold"),
    }
    plt.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "qfs"}
    figure, axes = plt.subplots(figsize=(7, 2), layout="constrained")
    colours = ["#1f6feb" if name.startswith("qfs") else "#8c959f" for name in bars]
    axes.bar_label(axes.barh(list(bars), list(bars.values()), color=colours), fmt="%.2f", padding=3)
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_title("First load of a 2 GB model on two cores, in GB/s", loc="left", fontsize=11)
    figure.savefig(ROOT / "docs" / "loads.svg", metadata={"Date": None})


def write_docs(tables: Tables) -> None:
    """Fills in the tables that the pages have headings for. The rest are for developers."""
    for page in (ROOT / "docs" / "performance.md", ROOT / "docs" / "remote.md"):
        text = page.read_text()
        for title, rows in tables.items():
            old = re.search(rf"### {re.escape(title)}\n\n(\|.*\n)*", text)
            if old:
                text = text.replace(old[0], markdown(title, rows))
        page.write_text(text)
    if tables.get("First loads"):
        _draw_chart(tables)
