"""The command that turns a CTC network's output into text: decode."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ngram_lm.cli import options as shared
from ngram_lm.errors import InputError, OptionError

if TYPE_CHECKING:
    from ngram_lm.applications.decoding.stream import Transcript


@click.command()
@shared.model
@click.argument("logits", nargs=-1, required=True, type=shared.PATH)
@click.option(
    "--labels",
    required=True,
    type=shared.PATH,
    metavar="FILE",
    help="A vocab.json, a tokens.txt, a tokenizer.json or a SentencePiece model.",
)
@click.option(
    "--blank", type=shared.TEXT, metavar="INDEX|LABEL", help="If the labels do not show the blank."
)
@click.option(
    "--separator",
    type=shared.TEXT,
    metavar="LABEL",
    help="If they do not show what separates words.",
)
@click.option("--alpha", default=0.6, show_default=True, help="The model's weight.")
@click.option("--beta", default=1.0, show_default=True, help="The bonus for each word.")
@click.option("--beam-width", default=100, show_default=True, help="Wider is slower and safer.")
@click.option(
    "--beam-threshold",
    type=float,
    metavar="T",
    help="Drop hypotheses this far below the best. Default: it grows with the width.",
)
@click.option("--hotwords", type=shared.PATH, metavar="FILE", help="Phrases to favour, one a line.")
@click.option("--hotword-weight", default=10.0, show_default=True, help="Their bonus for a word.")
@click.option("--closed-vocabulary", is_flag=True, help="Write only known words and hotwords.")
@click.option("--nbest", type=click.IntRange(1), metavar="N", help="List the N best transcripts.")
@click.option("--words", "by_word", is_flag=True, help="One row for each word, with its frames.")
@click.option(
    "--reference", type=shared.PATH, metavar="TEXT", help="A Kaldi text file, for error rates."
)
@click.option("--tune", is_flag=True, help="First find the alpha and beta that fit --reference.")
@shared.table_output
@shared.tokenizing
@shared.encoding
@shared.running
def decode(
    model: Path,
    logits: tuple[Path, ...],
    labels: Path,
    hotwords: Path | None,
    reference: Path | None,
    output: Path,
    nbest: int | None,
    by_word: bool,
    **options: Any,
) -> None:
    """Find the likeliest text for a speech or handwriting model's output.

    LOGITS are .npy files, or an .npz file, of arrays with the shape (frames, labels).

    \b
    Example:
      ngram-lm decode model.nglm dev.npz --labels vocab.json --reference dev.txt --tune
    """
    if options["tune"] and reference is None:
        raise OptionError("--tune needs the right transcripts; give them with --reference TEXT")

    from ngram_lm.api.decoder import Decoder
    from ngram_lm.applications.decoding.utterances import opened_logits, references_for
    from ngram_lm.cli.messages import tell
    from ngram_lm.cli.rows import write_rows
    from ngram_lm.cli.tables import open_table, style_for
    from ngram_lm.runtime.tasks.workspace import Workspace
    from ngram_lm.text.reading.inputs import lines_of
    from ngram_lm.text.writing.output import refuse_overwriting

    refuse_overwriting([output], [model, logits, labels, hotwords, reference])
    style, encoding = style_for(output, options["style"]), options["encoding"]
    loaders = click.get_current_context().with_resource(opened_logits(logits))
    references = reference and references_for(loaders, reference, encoding)
    blank = options["blank"]
    decoder = Decoder(
        shared.open_model(model, options),
        labels,
        blank=int(blank) if blank and blank.removeprefix("-").isdecimal() else blank,
        hotwords=lines_of(hotwords, encoding) if hotwords else None,
        **shared.take(options, "alpha", "beta", "beam_width", "beam_threshold", "separator"),
        **shared.take(options, "hotword_weight", "closed_vocabulary"),
    )

    def transcripts(utterance: tuple[str, Any]) -> "list[Transcript]":
        try:
            return decoder.nbest(utterance[1], nbest or 1)
        except InputError as error:
            raise InputError(f"{utterance[0]}: {error.args[0]}") from None

    workspace = Workspace.local(options["threads"], options["progress"])
    if references and options["tune"]:
        loaded = [(id_, load()) for id_, load in loaders.items()]
        workspace.run(transcripts, loaded)  # A bad one is named.
        decoder = decoder.tune([x for _, x in loaded], references, workspace.threads)
        tell(f"the best weights are --alpha {decoder.alpha:g} --beta {decoder.beta:g}")
    results = workspace.stream(
        transcripts, ((x, load()) for x, load in loaders.items()), "decoding"
    )
    names = [
        "id",
        *["rank"] * bool(nbest),
        *(["word", "start", "end"] if by_word else ["text", "score"]),
    ]
    best = []
    with open_table(output, style, names) as table:
        for id_, found in zip(loaders, results):
            best.append(found[0].text)
            write_rows(table, list(_rows(id_, found, bool(nbest), by_word)))
    if references:
        errors = decoder.errors(best, references)
        tell(
            f"word error rate {errors.word_error_rate:.2%} ({errors.word_errors:,} of"
            f" {errors.words:,}), character error rate {errors.character_error_rate:.2%}"
            f" ({errors.character_errors:,} of {errors.characters:,})"
        )


def _rows(id_: str, found: "list[Transcript]", is_ranked: bool, by_word: bool) -> Iterator[Any]:
    for rank, transcript in enumerate(found, 1):
        for cells in transcript.words if by_word else [(transcript.text, transcript.score)]:
            yield id_, *[rank] * is_ranked, *cells
