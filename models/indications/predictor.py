"""From why a film was asked for, the chance of each finding. A predictor is plain JSON, and runs without torch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel
from scipy import sparse
from scipy.special import expit

from models.numeric import Floats, log_odds

Method = Literal["frequency", "logistic", "dart", "dense", "cnn"]
MOST_WORDS, WINDOW = 40, 3


@dataclass(frozen=True)
class Request:
    words: tuple[str, ...]
    age: float | None = None
    sex: str | None = None


@dataclass(frozen=True, eq=False)
class Inputs:
    """`words` holds each request's words by number, from 1, padded with 0."""

    words: np.ndarray[Any, np.dtype[np.int64]]
    person: Floats
    known: int

    @classmethod
    def of(cls, requests: Sequence[Request], known: Sequence[str]) -> "Inputs":
        numbers = {word: number for number, word in enumerate(known, 1)}
        words = np.zeros((len(requests), MOST_WORDS), np.int64)
        for row, request in zip(words, requests, strict=True):
            own = [numbers[word] for word in request.words if word in numbers][:MOST_WORDS]
            row[: len(own)] = own
        person = [
            [0 if each.age is None else (each.age - 50) / 20, each.age is None, each.sex == "F", each.sex == "M"]
            for each in requests
        ]
        return cls(words, np.array(person, np.float32), len(known))

    @property
    def table(self) -> Any:
        """A sparse matrix with a column for whether each word is there, and then the person's."""
        rows, places = np.nonzero(self.words)
        cells = rows, self.words[rows, places] - 1
        counts = sparse.csr_matrix((np.ones(len(rows)), cells), (len(self.words), self.known))
        return sparse.hstack([counts.sign(), self.person], "csr")


class Predictor(BaseModel, frozen=True):
    method: Method
    findings: list[str]
    shares: list[float]
    """How many of the reports that it learned from had each finding."""
    words: list[str]
    weights: dict[str, list[list[float]]] = {}
    trees: list[str] = []
    """LightGBM's text, for each finding."""

    def chances(self, requests: Sequence[Request]) -> Floats:
        inputs, weights = Inputs.of(requests, self.words), {name: np.array(each) for name, each in self.weights.items()}
        if self.method == "frequency":
            return np.tile(self.shares, (len(requests), 1))
        if self.method == "dart":
            from lightgbm import Booster

            return np.stack([np.asarray(Booster(model_str=each).predict(inputs.table)) for each in self.trees], axis=1)
        if self.method == "logistic":
            return np.asarray(expit(inputs.table @ weights["out"].T + weights["out_bias"]))
        if self.method == "dense":
            text = inputs.table[:, : inputs.known] @ weights["embedding"][1:]
        else:
            text = np.array([_convolved(weights["embedding"][words], weights) for words in inputs.words])
        hidden = (text + inputs.person @ weights["person"].T + weights["person_bias"]).clip(0)
        return np.asarray(expit(hidden @ weights["out"].T + weights["out_bias"]))

    def joined(self, chances: Floats, film: Mapping[str, float]) -> Floats:
        """The film's odds, moved as the request moves the usual ones. The two are taken to be independent."""
        usual = log_odds(np.array(self.shares))
        seen = log_odds(np.array([film.get(*usually) for usually in zip(self.findings, self.shares, strict=True)]))
        return np.asarray(expit(seen + log_odds(chances) - usual))


def _convolved(embedded: Floats, weights: Mapping[str, Floats]) -> Floats:
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(embedded, ((1, 1), (0, 0))), WINDOW, axis=0)
    return np.asarray((windows.reshape(len(embedded), -1) @ weights["filters"].T).max(axis=0))
