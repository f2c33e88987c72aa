"""Random access to the slices of plain text files."""

from collections.abc import Sequence

import numpy as np

from streamclf.reading.layout import TextFile
from streamclf.reading.scanning import Marks
from streamclf.reading.spans import Spans, TextPiece


class TextSlices:
    """Offsets here run through the rows of all the files as if they were one, so a slice can cross files."""

    def __init__(self, files: Sequence[TextFile], marks: Sequence[Marks]) -> None:
        self.rows = sum(each.rows for each in marks)
        self._files = files
        self._screened = all(each.screened for each in marks)
        self._bases = np.cumsum([0] + [each.piece_edges[-1] - each.piece_edges[0] for each in marks])
        self.size = int(self._bases[-1])
        heads = np.concatenate(
            [
                each.heads + (base - file.start)
                for file, each, base in zip(files, marks, self._bases, strict=False)
            ]
        )
        self._edges = np.append(heads[:, 0], self._bases[-1])
        self._head_stops = heads[:, 1].copy()

    def take(self, slices: np.ndarray) -> TextPiece:
        slices = np.asarray(slices, np.int64)
        return self._piece(self._edges[slices], self._edges[slices + 1])

    def heads(self, slices: np.ndarray) -> TextPiece:
        slices = np.asarray(slices, np.int64)
        return self._piece(self._edges[slices], self._head_stops[slices])

    def _piece(self, starts: np.ndarray, stops: np.ndarray) -> TextPiece:
        if not len(starts):
            return TextPiece((Spans(self._files[0], np.empty((0, 2), np.int64)),), 0.0)
        apart = starts[1:] != stops[:-1]
        edges = np.column_stack((starts[np.append(True, apart)], stops[np.append(apart, True)]))
        firsts = np.searchsorted(edges[:, 1], self._bases[:-1], "right")
        lasts = np.searchsorted(edges[:, 0], self._bases[1:], "left")
        spans = []
        for at in np.flatnonzero((firsts < lasts) & (self._bases[:-1] < self._bases[1:])).tolist():
            file, base = self._files[at], self._bases[at]
            within = edges[firsts[at] : lasts[at]].clip(base, self._bases[at + 1])
            spans.append(Spans(file, within + (file.start - base)))
        return TextPiece(
            tuple(spans), float((stops - starts).sum() / self._bases[-1]), screened=self._screened
        )
