"""From a corpus to a model: read, count, smooth, pack."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ngram_lm.api.keywords import FOR_TEXT, taking
from ngram_lm.errors import NgramError, OptionError, notice, option
from ngram_lm.runtime.tasks.budget import bounded
from ngram_lm.runtime.tasks.cluster import Cluster, connect
from ngram_lm.runtime.tasks.columns import Allocator
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.storage.ensemble.parts import Contents
from ngram_lm.storage.layouts import pack
from ngram_lm.storage.loading import in_memory, in_temporary_file
from ngram_lm.storage.saving import Format, Writer, format_named, saving
from ngram_lm.text.reading.reader import Text
from ngram_lm.text.writing.output import refuse_overwriting
from ngram_lm.training import smoothing as methods
from ngram_lm.training.gathering import (
    gather_statistics,
    read_text,
)
from ngram_lm.training.options import (
    OPTIONS,
    TrainOptions,
)
from ngram_lm.training.smoothing.estimation import Estimator

if TYPE_CHECKING:
    from ngram_lm.api.model import Model

_NO_UNKNOWN_WORD = (
    "the word list has no unknown word, but the model has <unk>; if your decoder cannot use it,"
    f" add {option(closed_vocabulary=True)}"
)


@taking(*OPTIONS, *FOR_TEXT)
def train(
    corpus: Text,
    order: int = TrainOptions.order,
    smoothing: str = TrainOptions.smoothing,
    *,
    output: str | os.PathLike[str] | None = None,
    memory: int | str | None = None,
    temp_dir: str | os.PathLike[str] | None = None,
    scheduler: Any = None,
    threads: int | None = None,
    progress: bool = False,
    **options: Any,
) -> "Model":
    """Train on a file, a folder or an iterable of sentences. `output` also saves the model.

    With `counts=True`, the corpus is one or more count files.
    `classes` and `cache` make an ensemble.
    """
    from ngram_lm.api.model import Model  # The command line does without it.

    chosen = TrainOptions.of(order=order, smoothing=smoothing, **options)
    resources = Resources(memory, temp_dir, scheduler, threads, progress)
    with training(corpus, chosen, resources, output, hold=True) as job:
        tables, workspace = job.estimate(), job.workspace
        if job.write is not None:
            job.write(tables)
        # The tokenizer knows more than a header stores, such as whether it changed the corpus.
        packed, tokenizer = pack(tables, workspace, chosen.compact), tables.description.tokenizer
        del tables  # So that each level is freed once it is packed.
        if workspace.allocator.folder is None:
            storage = in_memory(packed, workspace)
        else:
            storage = in_temporary_file(packed, workspace.allocator.folder, workspace)
        return Model(storage.described(tokenizer=tokenizer))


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
        self,
        bytes_a_token: int,
        in_memory_only: str | None = None,
        output: str | os.PathLike[str] | None = None,
    ) -> Iterator[Workspace]:
        """`in_memory_only` names a method or an option that cannot use the disk or a cluster."""

        def refuse() -> Allocator:
            raise NgramError(
                f"{in_memory_only} works only on a corpus that fits in this machine's memory,"
                f" without {option('memory')} or {option('scheduler')}; use plain"
                f" {methods.DEFAULT}, or less text"
            )

        if in_memory_only and (self.memory is not None or self.scheduler is not None):
            refuse()
        with (
            connect(self.scheduler, self.threads, self.progress) as connected,
            bounded(connected, self.memory, bytes_a_token, self.temp_dir, output) as workspace,
        ):
            if in_memory_only:
                workspace.spill = refuse
            if isinstance(workspace, Cluster):
                workspace.allocator = workspace.spill()
                workspace.require_shared(str(workspace.allocator.folder))
            yield workspace


class TrainingJob(NamedTuple):
    estimate: Callable[[], Contents]
    write: Writer | None  # If there is an output.
    workspace: Workspace


@contextmanager
def training(
    corpus: Text,
    options: TrainOptions,
    resources: Resources,
    output: str | os.PathLike[str] | None,
    hold: bool = False,
) -> Iterator[TrainingJob]:
    """Checks the options and claims the output. `hold` leaves memory to keep the model there."""
    smoother = methods.smoother_for(options.smoothing)
    smoother.check_order(options.order)
    flag = options.ensemble_flag
    form = Format.NGLM if output is None else format_named(Path(output))
    if not flag:
        smoother.check_inputs(has_text=not options.counts, has_dev=options.dev is not None)
    elif form is not Format.NGLM:
        raise OptionError(
            f"{flag} makes an ensemble, which {form.value} cannot hold; write an .nglm file"
        )
    in_memory_only = flag or (str(smoother) if smoother.needs_memory else None)
    refuse_overwriting([output], [corpus, options.dev, options.vocab])
    bytes_a_token = options.bytes_a_token(hold or bool(in_memory_only) or form is Format.KENLM)
    with ExitStack() as stack:
        workspace = stack.enter_context(resources.workspace(bytes_a_token, in_memory_only, output))
        write = None
        if output is not None:
            write = stack.enter_context(saving(output, workspace, options.compact))

        def make_tables() -> Contents:
            if flag:
                from ngram_lm.scoring.ensemble.training import EnsembleTrainer

                read = read_text(options, corpus, workspace)
                return EnsembleTrainer(read, options, workspace).train(
                    read, smoother, options.order
                )
            statistics = gather_statistics(options, corpus, workspace)
            listed = statistics.corpus.word_list
            if listed and not listed.allows_unk and not options.closed_vocabulary:
                notice(_NO_UNKNOWN_WORD)
            estimator = Estimator(smoother, statistics, options.compact or form is Format.KENLM)
            del statistics  # So that each order's counts are freed once they are used.
            return estimator.tables()

        yield TrainingJob(make_tables, write, workspace)
