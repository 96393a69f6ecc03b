"""``gazeprobe report``: results files to one page, with its tables and figures ready for a paper."""

import shutil
import tempfile
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gazeprobe import limits
from gazeprobe.display import methods, sections, wording
from gazeprobe.display.page import Chapter, Section, file_name, write_report
from gazeprobe.display.viewer import viewer_data
from gazeprobe.errors import GazeprobeError
from gazeprobe.files import PathLike, alone, read_lines, replacing, require_writable
from gazeprobe.pipeline.analysis import Inquiry, fractions, take_scoring
from gazeprobe.pipeline.compare import compare_inquiries
from gazeprobe.pipeline.hitrate import THRESHOLDS, HitRate, measure_hit_rate
from gazeprobe.pipeline.request import Needs, flattened, run_names
from gazeprobe.progress import working
from gazeprobe.store.additions import read_tables

# Lists the files of the report in a folder, so that the next one replaces those and no others.
_CONTENTS = ".gazeprobe-report"
_VIEWED_CLIPS = 4


@dataclass(frozen=True, eq=False)
class Report:
    """The result of ``report``: its ``folder``, and the ``answers`` that its page leads with, by question."""

    folder: Path
    answers: dict[str, str]

    @property
    def page(self) -> Path:
        """The self-contained page."""
        return self.folder / "index.html"


def report(
    *results: PathLike | Sequence[PathLike],
    out: PathLike | None = None,
    frames: bool = True,
    published: bool = False,
    thresholds: Iterable[float] | None = None,
    overwrite: bool = False,
    **options: Any,
) -> Report:
    """Write a report on the hit rate, and on every analysis that the files hold. The files are only read.

    Args:
        *results: One or more results files, or a list of them. Several are also compared.
        out: The folder. By default ``reports/`` and the first file's name.
        frames: False leaves out every picture of the recordings.
        published: Add the CMA paper's published row to the table in its layout.
        thresholds: As for ``hitrate``.
        overwrite: Replace the report that is in ``out``, or write among other files.
        **options: ``target``, ``scale``, ``interpolation`` and ``events`` of the hit rate and the comparison.
    """
    paths, needs = flattened(results), Needs(take_scoring(options))
    if options:
        raise TypeError(f"unexpected keyword argument {next(iter(options))!r}")
    if not 1 <= len({path.resolve() for path in paths}) == len(paths) <= limits.RUNS:
        raise GazeprobeError(f"report takes 1 to {limits.RUNS} different results files.")
    levels = sorted(THRESHOLDS if thresholds is None else fractions("thresholds", thresholds, zero=True))
    folder = Path("reports", paths[0].stem) if out is None else Path(out).expanduser()
    _require_folder(folder, overwrite)

    with ExitStack() as stack:
        inquiries = [stack.enter_context(Inquiry("comparison", path, needs, {}, read_only=True)) for path in paths]
        names = run_names([one.run for one in inquiries], by_file=True) if len(paths) > 1 else [""]
        each = max(1, _VIEWED_CLIPS // len(paths))
        chapters = []
        rates: dict[str, HitRate] = {}
        for number, (name, inquiry) in enumerate(zip(names, inquiries, strict=True), 1):
            hits = measure_hit_rate(inquiry, levels) if inquiry.scored.chosen.any() else None
            rates |= {name: hits} if hits else {}
            chapters.append(_chapter(f"{number}-{file_name(name)}-" * bool(name), name, inquiry, hits, each, frames))
        table_3 = (
            [sections.table_3_section({name: one.rows for name, one in rates.items()}, published)] if rates else []
        )
        if len(paths) > 1:
            circular = [
                f"{name}: {wording.CIRCULAR}"
                for name, one in zip(names, inquiries, strict=True)
                if one.settings["circular"]
            ]
            chapters.insert(
                0, Chapter("", f"Compared: {', '.join(names)}", circular, [_comparison(inquiries), *table_3])
            )
        else:
            chapters[0].sections[-1:-1] = table_3
    _publish(folder, chapters)
    answers = {
        f"{chapter.title}: " * (len(chapters) > 1) + section.question: section.answer
        for chapter in chapters
        for section in chapter.sections
        if section.answer
    }
    return Report(folder, answers)


def _require_folder(folder: Path, overwrite: bool) -> None:
    require_writable(folder)
    if folder.suffix.lower() in (".html", ".htm"):
        raise GazeprobeError(f"--out names the report's folder, which will hold index.html; got {folder}.")
    if folder.exists() and any(folder.iterdir()) and not overwrite:
        raise GazeprobeError(f"{folder} is not empty. Choose another --out, or pass --overwrite.")


def _chapter(prefix: str, name: str, inquiry: Inquiry, hits: HitRate | None, each: int, frames: bool) -> Chapter:
    run, title = inquiry.run, wording.figure_title("", inquiry.warnings).strip()
    stored, own = read_tables(run.file), []
    if hits:
        viewer = viewer_data(run, inquiry.scored.scoring, hits.per_frame, hits.rows["threshold"].tolist(), each, frames)
        own = sections.hit_rate_sections(hits, viewer, title)
    own += [*sections.stored_sections(stored, title), sections.data_section(run.data, hits.frames if hits else None)]
    settings = hits.settings | {"frames": hits.frames} if hits else inquiry.settings
    about = {"kind": run.data["kind"], "version": run.provenance.get("gazeprobe", "")}
    paragraph = methods.paragraph(settings, run.model, about, {key.partition("-")[0] for key in stored})
    warnings = inquiry.warnings + ["No frame has usable gaze and a map, so there is no hit rate."] * (hits is None)
    return Chapter(prefix, f"{name}: " * bool(name) + inquiry.subject, warnings, own, paragraph)


def _comparison(inquiries: list[Inquiry]) -> Section:
    try:
        found = compare_inquiries(inquiries)
    except GazeprobeError as error:
        return Section(
            "comparison", "Comparison", "Which model looks more where people look?", str(error), [str(error)]
        )
    title = wording.figure_title("", found.warnings).strip()
    stored = {"rows": found.rows}
    return sections.analysis_section(
        "comparison", "comparison", stored, found.summary, found.settings, found.notes, title
    )


def _publish(folder: Path, chapters: list[Chapter]) -> None:
    """Write the whole report aside, and only then let it take the place of an earlier one."""
    references = methods.cited([chapter.methods for chapter in chapters])
    plots = sum(len(section.plots) for chapter in chapters for section in chapter.sections)
    try:
        with (
            alone(folder / "index.html"),
            tempfile.TemporaryDirectory() as scratch,
            working("Drawing figures", plots) as advance,
        ):
            write_report(Path(scratch), chapters, references, advance)
            earlier = set(read_lines(folder / _CONTENTS)) if (folder / _CONTENTS).is_file() else set()
            written = {path.relative_to(scratch).as_posix() for path in Path(scratch).rglob("*.*")}
            Path(scratch, _CONTENTS).write_text("\n".join(sorted(written)), encoding="utf-8")
            for name in (*sorted(written), _CONTENTS):
                with replacing(folder / name) as copy:
                    shutil.copyfile(Path(scratch, name), copy)
            for path in [*folder.glob("tables/*"), *folder.glob("figures/*")]:
                if path.relative_to(folder).as_posix() in earlier - written:
                    path.unlink()
    except OSError as error:
        raise GazeprobeError(f"Cannot write the report in {folder}: {error.strerror or error}.") from None
