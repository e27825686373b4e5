"""What the fork server imports, once, so that each run's process starts at once."""

import gc
import os

# A fork must not ask CUDA, which may have started here, whether there is a GPU. It may ask NVML.
os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"

import allennlp.commands.train  # noqa: F401
import torch._dynamo  # noqa: F401  # the first optimiser would spend seconds on it

import qafeatures.plugin  # noqa: F401
from qafeatures.text.tokenizer import tokenize

tokenize("Compiling the rules takes a second or two.")
gc.freeze()  # or each process would walk, and so copy, all that was imported
