"""Embeds sentences with all-MiniLM-L6-v2 under stock tinygrad, with inputs, output and weights in place.

It checks the result against ONNX Runtime. It needs `pip install ".[tinygrad-sample]"`.
"""

import argparse
import sys

import numpy as np
import onnxruntime
import zcopy
from huggingface_hub import hf_hub_download
from tinygrad_bert import encode
from tinygrad_memory import as_tensor, bind, workspace
from tokenizers import Tokenizer

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
SENTENCES = ["A kernel reads my array.", "The GPU uses host memory directly.", "Tea is brewing."]
TOKENS = 16

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--weights", help="the model's safetensors, as from `zcopy align` [the hub's]")
path = parser.parse_args().weights or hf_hub_download(MODEL, "model.safetensors")

weights = zcopy.Weights(workspace, path)
tensors = {name: as_tensor(buffer) for name, buffer in weights.items()}
ids, mask = zcopy.empty((1, TOKENS), "int32"), zcopy.empty((1, TOKENS), "int32")
embeddings = zcopy.empty((1, TOKENS, 384))
step = bind(lambda ids, mask: encode(tensors, ids, mask), [ids, mask], embeddings)

print(f"{workspace.device_name}: weights {weights.placement}, {weights.placement.reason}")
tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json")).compile()
reference = onnxruntime.InferenceSession(
    hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
)
before, worst = workspace.counters(), 0.0
for sentence in SENTENCES:
    tokens = tokenizer.encode(sentence)
    ids[0], mask[0] = tokens.ids[:TOKENS], tokens.attention_mask[:TOKENS]
    step()
    feed = {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids}
    expected = reference.run(None, {name: one.astype("int64") for name, one in feed.items()})[0]
    worst = np.maximum(worst, np.abs(embeddings - expected).max())
downloaded = workspace.counters().bytes_downloaded - before.bytes_downloaded
print(f"{worst:.1e} from ONNX Runtime, {downloaded} bytes downloaded")
sys.exit(0 if worst < 1e-3 else 1)
