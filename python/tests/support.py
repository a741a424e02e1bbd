"""What the tests share. A class's tests run on its `device`, so a subclass runs them again on the GPU."""

import os
import re
import unittest
from contextlib import AbstractContextManager
from pathlib import Path

import torch
from torch import Tensor

PACKAGE = Path(__file__).resolve().parents[1]
ROOT = PACKAGE.parent
SCORE_TYPES = (torch.float32, torch.float16, torch.bfloat16)

needs_gpu = unittest.skipUnless(torch.cuda.is_available(), "there is no GPU")
downloads = unittest.skipIf(os.environ.get("HF_HUB_OFFLINE") == "1", "it downloads a model, and HF_HUB_OFFLINE is 1")


class Case(unittest.TestCase):
    device = "cpu"

    def setUp(self) -> None:
        torch.manual_seed(0)

    def random(self, *shape: int) -> Tensor:
        return torch.randn(shape).to(self.device)

    def tensor(self, values: object, dtype: torch.dtype | None = None) -> Tensor:
        return torch.tensor(values, dtype=dtype, device=self.device)

    def zeros(self, *shape: int) -> Tensor:
        return torch.zeros(shape, device=self.device)

    def assert_same(self, actual: object, expected: object) -> None:
        torch.testing.assert_close(actual, expected, rtol=0, atol=0)

    def raises(self, error: type[Exception], message: str) -> AbstractContextManager[object]:
        return self.assertRaisesRegex(error, re.escape(message))

    def assert_near(self, actual: object, expected: object) -> None:
        torch.testing.assert_close(actual, expected, rtol=1e-4, atol=1e-4)


def ranked(scores: Tensor) -> Tensor:
    """Each row's ids in llmkit's order: the higher score first, then the lower id."""
    return scores.sort(dim=1, descending=True, stable=True).indices
