"""Loads a MiniLM with tinygrad, prints how long that took, and embeds one sentence."""

import argparse
import sys
import time
from pathlib import Path

import numpy as np
from tinygrad import Device, Tensor
from tinygrad_models import load_on_zcopy, load_stock

sys.path.append(str(Path(__file__).parents[1] / "samples/python"))
from tinygrad_bert import encode

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("way", choices=["stock", "zcopy"])
parser.add_argument("path", help="the model's safetensors, as `zcopy align` writes them")
arguments = parser.parse_args()

Tensor([0.0], device="CL").realize()
start = time.perf_counter()
weights = (load_stock if arguments.way == "stock" else load_on_zcopy)(arguments.path)
Device["CL"].synchronize()
print(f"{time.perf_counter() - start:.4f} s on {Device['CL'].device_name}")

ids = Tensor(np.arange(1000, 1016, dtype="int32")[None], device="CL")
mask = Tensor(np.ones((1, 16), "int32"), device="CL")
print(f"checksum {np.abs(encode(weights, ids, mask).numpy()).sum():.2f}")
