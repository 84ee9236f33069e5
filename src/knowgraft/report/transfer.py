"""The learning curves of `transfer`."""

from typing import TYPE_CHECKING, Any

from knowgraft.report.charts import LineChart, line_chart

if TYPE_CHECKING:
    from knowgraft.downstream.results import TransferResult


def context(result: TransferResult) -> dict[str, Any]:
    sizes = [point.size for point in result.results[0].curve]
    charts = []
    if len(sizes) > 1:
        scores = {label: [point.score for point in each.curve] for label, each in result.labelled}
        charts.append((f"{result.results[0].metric} on the new task", _chart(sizes, scores)))
    if result.original:
        kept = {
            label: ([each.original_before or 0.0] if sizes[0] else []) + [point.original or 0.0 for point in each.curve]
            for label, each in result.labelled
        }
        charts.append(
            (f"{result.original['metric']} on the original task", _chart(([0] if sizes[0] else []) + sizes, kept))
        )
    return {"charts": charts}


def _chart(sizes: list[int], series: dict[str, list[float]]) -> LineChart:
    """Sizes usually multiply, so they are spaced evenly."""
    shown = {label: [max(0.0, score) for score in scores] for label, scores in series.items()}
    return line_chart(range(len(sizes)), shown, 100, x_labels=[f"{size:,}" for size in sizes])
