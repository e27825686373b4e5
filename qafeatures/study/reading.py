"""`qafeatures.read_study`: a study's results, computed from the records in its folder."""

import json
import os
from pathlib import Path

from qafeatures.files import write_text
from qafeatures.pages.wording import listed, one_line
from qafeatures.results import Result, Row
from qafeatures.study.report import notes, samples, tables
from qafeatures.study.statistics.analysis import StudyAnalysis, analyse
from qafeatures.study.storage.folder import StudyFolder


class StudyResult(Result):
    """A study's scores and verdicts. Jupyter shows them as a table and a plot.

    Attributes:
        analysis: Every figure behind the report. Its structure is internal, and may change.
        notes: What to know before trusting the verdicts, as sentences.
        failures: The error of each run that failed, by its variant and seed, as in "pos, seed 2".
    """

    def __init__(self, analysis: StudyAnalysis, data: Path | None = None) -> None:
        self.analysis, self._data = analysis, data
        self.notes = notes.caveats(analysis)
        self.failures = {str(run): error for run, error in analysis.standing.failures().items()}

    @property
    def rows(self) -> list[Row]:
        """One dict for each variant at each training size, with the columns of `table.csv`."""
        return tables.rows(self.analysis)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write `report.html`, `results.json`, the tables and the plots into `folder`.

        A table or methods paragraph that has been edited is kept, and `notes` then says where the
        new one is.
        """
        from qafeatures.study.report.rendering import write_report  # which loads matplotlib

        kept = write_report(self.analysis, Path(folder).expanduser(), self._data)
        self.notes = notes.caveats(self.analysis)
        if kept:
            self.notes.append(
                f"Files in {folder} that were edited, or written by an earlier release, "
                f"were kept and may be out of date: {listed(path.name for path in kept)}. The "
                'current ones have ".new" in their names. Delete a kept file to have it replaced.'
            )

    def save_changes(self, file: str | os.PathLike[str]) -> int:
        """Write each question that a variant fixed or broke as a JSON line, and return how many."""
        lines = [json.dumps(each) for each in samples.every_change(self.analysis, self._data)]
        write_text(Path(file).expanduser(), "".join(f"{line}\n" for line in lines))
        return len(lines)

    def __repr__(self) -> str:
        lines = [tables.terminal_summary(self.analysis)]
        return "\n".join([*lines, *(f"note: {one_line(note)}" for note in self.notes)])

    def _repr_html_(self) -> str:
        from qafeatures.study.report.rendering import notebook_html

        return notebook_html(self.analysis, self.notes)


def read_study(
    folder: str | os.PathLike[str], data: str | os.PathLike[str] | None = None
) -> StudyResult:
    """Compute a study's scores and verdicts from its records. It writes nothing.

    It needs neither the weights, the data nor PyTorch, and works on a study that is still running.

    Args:
        folder: The folder that `run_study` or `qafeatures study` wrote.
        data: The file that the verdicts come from, if it has moved. Only the report's sample
            questions and `save_changes` need it.

    Returns:
        A `StudyResult`, with one of its `rows` for each variant.

    Example:
        result = qafeatures.read_study("results/slice")
        pandas.DataFrame(result.rows)[["variant", "f1_mean", "difference", "verdict"]]
        result.save("paper/ablation")
    """
    return StudyResult(
        analyse(StudyFolder(folder).read()), None if data is None else Path(data).expanduser()
    )
