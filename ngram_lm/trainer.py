"""From a corpus to a model: read, count, smooth, pack."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, fields
from numbers import Integral
from typing import TYPE_CHECKING, Any, NamedTuple

from ngram_lm import smoothing as methods
from ngram_lm.arrays.limits import MAX_ORDER
from ngram_lm.counting.corpus import Corpus, WordChoice, read_corpus
from ngram_lm.counting.counter import count_corpus
from ngram_lm.counting.held_out import read_held_out
from ngram_lm.counting.statistics import Statistics
from ngram_lm.errors import NgramError, OptionError, warn
from ngram_lm.model import Model, saving
from ngram_lm.reading.options import TextKeywords, TextOptions
from ngram_lm.reading.reader import Text, paths_in
from ngram_lm.smoothing.estimation import Estimator
from ngram_lm.smoothing.smoother import Smoother
from ngram_lm.storage.layouts import pack
from ngram_lm.storage.loading import in_memory, in_temporary_file
from ngram_lm.storage.saving import Writer
from ngram_lm.tasks.budget import bounded
from ngram_lm.tasks.cluster import Cluster, connect
from ngram_lm.tasks.columns import Allocator
from ngram_lm.tasks.workspace import Workspace
from ngram_lm.trie.tables import Tables
from ngram_lm.writing.output import refuse_overwriting

if TYPE_CHECKING:
    from typing_extensions import Unpack

Thresholds = str | int | Sequence[int] | None

# Peak memory for each token and order, if every n-gram is new; and more if the model stays there.
_BYTES_TO_COUNT, _BYTES_TO_HOLD = 20, 24


def train(
    corpus: Text,
    order: int = 3,
    smoothing: str = methods.DEFAULT,
    *,
    prune: Thresholds = None,
    dev: Text | None = None,
    vocab: Text | None = None,
    min_count: int | None = None,
    max_vocab: int | None = None,
    output: str | os.PathLike[str] | None = None,
    compact: bool = False,
    memory: int | str | None = None,
    temp_dir: str | os.PathLike[str] | None = None,
    scheduler: Any = None,
    threads: int | None = None,
    progress: bool = False,
    **text_options: "Unpack[TextKeywords]",
) -> Model:
    """Train on a file, a folder or an iterable of sentences. `output` also saves the model."""
    counting = CountOptions(
        order, prune, dev, vocab, min_count, max_vocab, TextOptions(**text_options)
    )
    resources = Resources(memory, temp_dir, scheduler, threads, progress)
    with training(corpus, counting, smoothing, resources, output, compact, hold=True) as job:
        tables, workspace = job.estimate(), job.workspace
        if job.write is not None:
            job.write(tables)
        packed = pack(tables, workspace, compact)
        del tables  # So that each level is freed once it is packed.
        if workspace.allocator.folder is None:
            return Model(in_memory(packed, workspace))
        return Model(in_temporary_file(packed, workspace.allocator.folder, workspace))


@dataclass(frozen=True)
class CountOptions:
    """The options that decide what is counted."""

    order: int = 3
    prune: Thresholds = None
    dev: Text | None = None
    vocab: Text | None = None
    min_count: int | None = None
    max_vocab: int | None = None
    text: TextOptions = TextOptions()  # noqa: RUF009

    def __post_init__(self) -> None:
        if not isinstance(self.order, Integral) or not 1 <= int(self.order) <= MAX_ORDER:
            raise OptionError(
                f"--order must be from 1 to the limit of {MAX_ORDER}, not {self.order}"
            )
        if sum(x is not None for x in (self.vocab, self.min_count, self.max_vocab)) > 1:
            raise OptionError("give only one of --vocab, --min-count and --max-vocab")
        for name, value in (("--min-count", self.min_count), ("--max-vocab", self.max_vocab)):
            if value is not None and value < 1:
                raise OptionError(f"{name} must be at least 1, not {value}")
        if len(self.thresholds) > self.order:
            raise OptionError(f"--prune has more thresholds than the {self.order} orders")
        paths_in(self.dev), paths_in(self.vocab)  # A missing file is found before the work.

    @classmethod
    def of(cls, **options: Any) -> "CountOptions":
        """From keywords, among which are the text options."""
        text = {x.name: options.pop(x.name) for x in fields(TextOptions) if x.name in options}
        return cls(**options, text=TextOptions(**text))

    @property
    def thresholds(self) -> tuple[int, ...]:
        given = self.prune if self.prune is not None else 0
        items = given.split(",") if isinstance(given, str) else given
        texts = [str(x).strip() for x in ([items] if isinstance(items, int) else items)] or ["0"]
        counts = [int(text) for text in texts if text.isdecimal()]
        if len(counts) < len(texts) or counts != sorted(counts):
            raise OptionError(
                f"--prune takes counts that do not decrease, such as 0,0,1; not {given}"
            )
        return tuple(counts)

    def read(self, corpus: Text, workspace: Workspace) -> Corpus:
        choice = WordChoice(self.vocab, self.min_count, self.max_vocab)
        return read_corpus(corpus, self.text, choice, workspace)

    def count(self, corpus: Corpus, workspace: Workspace) -> Statistics:
        dev = None if self.dev is None else read_held_out(self.dev, self.text, corpus, workspace)
        levels = count_corpus(corpus, int(self.order), workspace)
        return Statistics(corpus, levels, int(self.order), workspace, self.thresholds, dev)


@dataclass(frozen=True)
class Resources:
    """The options that decide where the work is done. They never change the model."""

    memory: int | str | None = None
    temp_dir: str | os.PathLike[str] | None = None
    scheduler: Any = None
    threads: int | None = None
    progress: bool = False

    @contextmanager
    def workspace(
        self, bytes_a_token: int, smoother: Smoother, output: str | os.PathLike[str] | None = None
    ) -> Iterator[Workspace]:
        def refuse() -> Allocator:
            raise NgramError(
                f"{smoother.name} works only on a corpus that fits in this machine's memory,"
                f" without --memory or --scheduler; use {methods.DEFAULT}, or less text"
            )

        if smoother.needs_memory and (self.memory is not None or self.scheduler is not None):
            refuse()
        with (
            connect(self.scheduler, self.threads, self.progress) as connected,
            bounded(connected, self.memory, bytes_a_token, self.temp_dir, output) as workspace,
        ):
            if smoother.needs_memory:
                workspace.spill = refuse
            if isinstance(workspace, Cluster):
                workspace.allocator = workspace.spill()
                workspace.require_shared(str(workspace.allocator.folder))
            yield workspace


class Job(NamedTuple):
    estimate: Callable[[], Tables]
    write: Writer | None  # If there is an output.
    workspace: Workspace


@contextmanager
def training(
    corpus: Text,
    counting: CountOptions,
    smoothing: str,
    resources: Resources,
    output: str | os.PathLike[str] | None,
    compact: bool = False,
    hold: bool = False,
) -> Iterator[Job]:
    """Checks the options and claims the output. `hold` leaves memory to keep the model there."""
    smoother = methods.smoother_for(smoothing)
    if counting.dev is not None and not smoother.fits_on_held_out:
        warn(f"{smoother} has nothing to fit on held-out text, so --dev is not used")
    refuse_overwriting([output], [corpus, counting.dev, counting.vocab])
    bytes_an_order = _BYTES_TO_COUNT + (hold or smoother.needs_memory) * _BYTES_TO_HOLD
    bytes_a_token = bytes_an_order * counting.order + _BYTES_TO_COUNT
    with ExitStack() as stack:
        workspace = stack.enter_context(resources.workspace(bytes_a_token, smoother, output))
        write = None if output is None else stack.enter_context(saving(output, workspace, compact))

        def make_tables() -> Tables:
            statistics = counting.count(counting.read(corpus, workspace), workspace)
            estimator = Estimator(smoother, statistics)
            del statistics  # So that each order's counts are freed once they are used.
            return estimator.tables()

        yield Job(make_tables, write, workspace)
