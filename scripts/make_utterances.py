"""Makes corpora/speech: a synthetic voice reads sentences of Persuasion, and wav2vec2 hears them.

    python scripts/make_utterances.py corpora/speech 8

Needs torch, transformers, scipy and piper-tts. Noise is added, so that the network makes mistakes.
Piper's voices are random, so each run gives other arrays.
"""

import json
import re
import sys
from pathlib import Path

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from piper import PiperVoice
from scipy.signal import resample_poly
from transformers import AutoModelForCTC, AutoProcessor

CORPORA = Path(__file__).resolve().parent.parent / "corpora"
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
NETWORK = "facebook/wav2vec2-base-960h"
NOISE = 0.6  # Of the speech's amplitude.


def main(folder: Path, count: int) -> None:
    prose = (CORPORA / "persuasion.txt").read_text(encoding="utf-8")
    sentences = [
        x for x in re.findall(r"(?<=[a-z]{4}\. )[A-Z][a-zA-Z ,]+\.", prose) if 50 < len(x) < 80
    ]
    sentences = [x for x in sentences if not re.search(r"\bMrs?\b", x)]
    hf_hub_download("rhasspy/piper-voices", f"{VOICE}.json")
    voice = PiperVoice.load(hf_hub_download("rhasspy/piper-voices", VOICE))
    processor, network = (
        AutoProcessor.from_pretrained(NETWORK),
        AutoModelForCTC.from_pretrained(NETWORK),
    )
    random, arrays, lines = np.random.default_rng(0), {}, []
    for number, sentence in enumerate(sentences[:count], 1):
        audio = np.concatenate([chunk.audio_float_array for chunk in voice.synthesize(sentence)])
        audio = resample_poly(audio, 16000, voice.config.sample_rate)
        audio = audio + random.normal(0, NOISE * audio.std(), len(audio))
        with torch.no_grad():
            logits = network(**processor(audio, sampling_rate=16000, return_tensors="pt")).logits
        arrays[f"utt{number}"] = logits[0].log_softmax(-1).half().numpy()
        lines.append(f"utt{number} {' '.join(re.findall('[a-z]+', sentence.lower()))}\n")
    folder.mkdir(exist_ok=True)
    np.savez_compressed(folder / "logits.npz", **arrays)
    (folder / "text.txt").write_text("".join(lines))
    (folder / "vocab.json").write_text(json.dumps(processor.tokenizer.get_vocab()) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
