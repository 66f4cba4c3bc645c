"""The command that prepares an installation: compile."""

import click

from ngram_lm.cli import options as shared
from ngram_lm.cli.messages import tell


@click.command("compile")
@shared.running
def compile_kernels(threads: int | None, progress: bool) -> None:
    """Compile all the loops now, so that no later run has to. This takes a minute or two.

    Use it when you build an image, or before the home folder becomes read-only.

    \b
    Example:
      NUMBA_CACHE_DIR=/opt/ngram-cache ngram-lm compile
    """
    from ngram_lm.cli.precompiling import fill_cache
    from ngram_lm.runtime.tasks.workspace import Workspace

    count, folder = fill_cache(Workspace.local(threads, progress))
    tell(f"{count} compiled loops are in {folder}")
