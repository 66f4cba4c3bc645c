from ngram_lm.cli.process import run

run()
