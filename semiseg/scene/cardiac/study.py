"""A cine with its sequence of segments, its table and its curves."""

from dataclasses import asdict, replace
from typing import Any, Self

from semiseg.cardiac.frame import FrameSummary, summarise_frame
from semiseg.cardiac.labels import STRUCTURES
from semiseg.cardiac.measure import Reading, measure_frames
from semiseg.cardiac.phases import Phases
from semiseg.cardiac.result import CardiacResult
from semiseg.errors import SemiSegError
from semiseg.faults import Fault, Metrics
from semiseg.imaging.cine import Cine
from semiseg.imaging.geometry import Array, Geometry
from semiseg.report.table import HEADINGS, table_rows
from semiseg.scene.cardiac.curves import add_curves, show_curves
from semiseg.scene.cardiac.sequences import add_long_axis, add_sequences, read_images, style_proxies
from semiseg.scene.images import Node
from semiseg.scene.study import Study, digest_of
from semiseg.scene.table import add_table, show_table

_PHASES = ("ed_frame", "es_frame")


class CardiacStudy(Study):
    """Its roles: browser, images, segments, long_axes (sequences all three), table, curves, chart, plotted."""

    task, noun, structures, brush_size = "cardiac", "cine", STRUCTURES, 6
    reading_from = staticmethod(Reading.from_dict)

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self.geometry = Geometry.from_dict(self.get("geometry"))
        self.affine = self.geometry.affine
        # In a scene just opened the proxy is a copy of its frame; this makes the two share their segments again.
        self.part("browser").Modified()

    @staticmethod
    def image_of(result: CardiacResult) -> Cine:
        return result.cine

    @classmethod
    def create(cls, scene: Node, image: Cine) -> Self:
        digest = digest_of(image.pixels, image.geometry.affine.round(2) + 0)
        name = cls._name(scene, "Synthetic phantom" if image.synthetic else "Cine", digest)
        nodes = (*add_sequences(scene, image, name), add_table(scene, f"{name} metrics"))
        roles = ("browser", "images", "segments", "table", "curves", "chart")
        parts = dict(zip(roles, (*nodes, *add_curves(scene, name, len(image.pixels))), strict=True))
        state = {"digest": digest, "geometry": image.geometry.as_dict(), "series": image.series}
        study = cls(cls._add_node(scene, name, parts, shape=image.pixels.shape, reading=Reading.of(image), **state))
        chart = study.part("chart")
        for index in range(chart.GetNumberOfPlotSeriesNodes()):
            study.node.AddNodeReferenceID("plotted", chart.GetNthPlotSeriesNodeID(index))
        study.style_proxies()
        return study

    def style_proxies(self) -> None:
        style_proxies(self.volume, self.segmentation, self.node.GetName())

    def plot_all(self) -> None:
        """The desktop's plot controller drops a chart's first series while a scene opens."""
        for chart in self.parts("chart"):
            chart.RemoveAllPlotSeriesNodeIDs()
            for series in self.parts("plotted"):
                chart.AddAndObservePlotSeriesNodeID(series.GetID())

    def add_long_axis(self, cine: Cine) -> None:
        """A view from the side, with a frame for each of the study's. It plays with the study and is not measured."""
        name = f"{self.node.GetName()} long axis {len(self.parts('long_axes')) + 1}"
        self.node.AddNodeReferenceID("long_axes", add_long_axis(self.part("browser"), cine, name).GetID())

    @property
    def long_axes(self) -> list[Node]:
        """Their proxy nodes."""
        return list(filter(None, map(self.part("browser").GetProxyNode, self.parts("long_axes"))))

    def own_nodes(self) -> list[Node]:
        sequences = [part for role in ("images", "segments", "long_axes") for part in self.parts(role)]
        browsers = self.parts("browser")
        proxies = [browser.GetProxyNode(sequence) for browser in browsers for sequence in sequences]
        plot = [part for role in ("chart", "plotted", "curves") for part in self.parts(role)]
        return list(filter(None, [*browsers, *proxies, *sequences, *plot, *super().own_nodes()]))

    @property
    def volume(self) -> Node:
        return self.part("browser").GetProxyNode(self.part("images"))

    @property
    def segmentation(self) -> Node:
        return self.part("browser").GetProxyNode(self.part("segments"))

    @property
    def frame(self) -> int:
        return int(self.part("images").GetNthIndexValue(max(0, self.part("browser").GetSelectedItemNumber())))

    def go_to(self, frame: int) -> None:
        super().go_to(frame)
        item = self.part("images").GetItemNumberFromIndexValue(str(frame))
        if item < 0:
            raise SemiSegError(f"frame {frame} was deleted from the sequence of images")
        self.part("browser").SetSelectedItemNumber(item)

    def image(self) -> Cine:
        reading = self.reading
        return Cine(
            pixels=read_images(self.part("images"), self.shape, self.affine),
            geometry=self.geometry,
            frame_times_ms=tuple(reading.frame_times_ms) if reading.frame_times_ms else None,
            subject=reading.subject,
            synthetic=reading.synthetic,
            series=tuple(self.get("series")),
            notes=reading.notes,
        )

    def segments_of(self, frame: int) -> Any:
        """The proxy node shares the current frame's."""
        node = self.part("segments").GetDataNodeAtValue(str(frame))
        if node is None:
            raise SemiSegError(f"frame {frame} was deleted from the sequence of segments")
        return node.GetSegmentation()

    def _summarise(self, labels: Array, faults: tuple[Fault, ...]) -> FrameSummary:
        return summarise_frame(labels, faults)

    def set_model_labels(self, labels: Array, model: str | None, *, replace_edits: bool = False, **run: str) -> None:
        """While edited frames are kept, so are the phases."""
        super().set_model_labels(labels, model, replace_edits=replace_edits, **run)
        if "phases" not in self.model:
            free = measure_frames(self.summaries(), self.geometry, Reading())
            self.model |= {"phases": {key: free[key] for key in _PHASES}}

    def take_result(self, result: CardiacResult, drawn: Array | None = None) -> None:
        self.set_model_labels(result.labels.pixels, result.reading.model)
        self._note_drawn(drawn, edited=result.reading.edited)
        self.reading = replace(result.reading, model=None, edited=False)
        self.go_to(result.metrics["ed_frame"] or 0)

    def effective_reading(self) -> Reading:
        """After an edit the phases stay where they were, or an unedited neighbour would take over."""
        reading: Reading = replace(self.reading, model=self.model["identity"])
        if not self.edited_frames():
            return reading
        chosen = {name: frame for name, frame in asdict(reading.phases).items() if frame is not None}
        return replace(reading, phases=Phases(**self.model.get("phases", {}) | chosen), edited=True)

    def metrics(self) -> Metrics:
        return measure_frames(self.summaries(), self.geometry, self.effective_reading())

    def _result(self) -> CardiacResult:
        cine = self.image()
        return CardiacResult(cine, cine.with_pixels(self.labels()), self.effective_reading(), self.metrics())

    def refresh(self) -> Metrics:
        metrics = self.metrics()
        notes = ["A synthetic phantom, not a patient."] if metrics["synthetic"] else []
        for table in self.parts("table"):
            show_table(table, HEADINGS, table_rows(metrics), metrics, notes)
        for curves in self.parts("curves"):
            show_curves(curves, metrics, self.edited_frames())
        return metrics
