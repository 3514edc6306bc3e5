"""The shapes of problem that `sepgpu suite` times."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from sepgpu.bench import shapes, texts
from sepgpu.data import sources

FASHION = "/usr/share/datasets/fashion-mnist"  # Debian's dataset-fashion-mnist
EVERY_SPLIT = ("train", "test", "combined")


@dataclass(frozen=True)
class Workload:
    """`data` is a source, or makes X and y. The `peers` run a `sample` of the problems, or all."""

    name: str
    data: str | Callable[[], tuple[Any, Any]]
    target: float | None = None
    peers: tuple[str, ...] = ("highs", "clarabel")
    sample: int | None = None
    splits: tuple[str | None, ...] = (None,)
    all_pairs: bool = True
    one_vs_rest: bool = False
    verify: bool = False  # whether to time `sepgpu verify` too
    explain: bool = False  # whether the separated rows are wanted, of the peers too
    repeated: bool = True  # whether quick measurements are repeated for several seconds

    def source(self, folder: Path) -> str:
        """What to name on the command line. Made data is saved in `folder` first."""
        if isinstance(self.data, str):
            return self.data
        X, y = self.data()
        if isinstance(X, np.ndarray):
            np.savez(path := folder / "data.npz", X=X, y=y)
        elif hasattr(X, "to_csv"):
            X.assign(label=y).to_csv(path := folder / "data.csv", index=False)
        else:
            from sklearn.datasets import dump_svmlight_file

            dump_svmlight_file(X, y, str(path := folder / "data.svm"), zero_based=False)
        return str(path)


def _scaled_mnist() -> tuple[Any, Any]:
    train = sources.load("mnist").split("train")
    return train.X.astype(np.float32) / 255, train.codes


def _clusters(classes: int, each: int, columns: int, spread: float) -> tuple[Any, Any]:
    """Stretched Gaussian classes. The wider they `spread`, the fewer pairs their means settle."""
    rng = np.random.default_rng(0)
    y = np.repeat(np.arange(classes), each)
    noise = rng.normal(size=(len(y), columns)) * spread * np.geomspace(0.5, 2, columns)
    return (rng.normal(size=(classes, columns))[y] + noise).astype(np.float32), y


def _halfspace(rows: int, columns: int, noise: float) -> tuple[Any, Any]:
    """Gaussian rows, labelled by a hyperplane, with no gap but what chance leaves."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, columns))
    heights = X @ rng.normal(size=columns) / columns**0.5 + noise * rng.normal(size=rows)
    return X, (heights > 0).astype(int)


def _shaped(make: Callable[[Any, float], tuple[Any, Any]]) -> tuple[Workload, Workload]:
    """An awkward shape's verdict and its explanation, each beside both of HiGHS's methods."""

    def data() -> tuple[Any, Any]:
        return make(np.random.default_rng(0), 1)

    name, highs = f"shape-{make.__name__}", ("highs", "simplex")
    verdict = Workload(name, data, 1, highs, repeated=False)
    return verdict, replace(verdict, name=f"{name}-explain", explain=True)


_MNIST = Workload("mnist-pairs", "mnist", 85, ("highs",), splits=("train",))
_mini, _mpnet = (partial(texts.embeddings, m) for m in ("all-MiniLM-L6-v2", "all-mpnet-base-v2"))
WORKLOADS = (
    _MNIST,
    replace(_MNIST, name="mnist-logistic", target=15, peers=("logistic",)),
    replace(
        _MNIST,
        name="mnist-rest",
        target=20,
        sample=6,
        splits=EVERY_SPLIT,
        all_pairs=False,
        one_vs_rest=True,
    ),
    Workload("mnist-all", "mnist", peers=(), splits=EVERY_SPLIT, one_vs_rest=True, verify=True),
    replace(_MNIST, name="mnist-floats", data=_scaled_mnist, target=10, sample=8, splits=(None,)),
    replace(_MNIST, name="fashion-pairs", data=FASHION, target=10, sample=6),
    Workload("fashion-all", FASHION, peers=(), splits=EVERY_SPLIT, one_vs_rest=True),
    Workload("384-apart", partial(_mini, 6, 400), 10),
    Workload("384-mixed", partial(_mini, 4, 2000), 10),
    Workload("768-apart", partial(_mpnet, 4, 600), 10),
    Workload("768-mixed", partial(_mpnet, 3, 2500), 10, sample=2),
    Workload("100-apart", partial(_clusters, 100, 200, 64, 2), 30, sample=200),
    Workload("100-mixed", partial(_clusters, 100, 500, 32, 2), 50, sample=200),
    Workload("1000-classes", partial(_clusters, 1000, 50, 64, 2), sample=200),
    Workload("tall-apart", partial(_halfspace, 1_000_000, 50, 0), 10, ("highs",)),
    Workload("tall-mixed", partial(_halfspace, 1_000_000, 50, 0.1), 10, ("highs",)),
    Workload("tall-tenth", partial(_halfspace, 100_000, 50, 0), peers=()),
    Workload("wide", partial(_halfspace, 200, 20_000, 1), 2),
    Workload("sparse-text", partial(texts.word_features, 4, 3000), 2),
    Workload("small-apart", partial(_halfspace, 100, 5, 0), 0.5, ("clarabel",)),
    Workload("small-mixed", partial(_halfspace, 100, 5, 1), 0.5, ("clarabel",)),
    *_shaped(shapes.survey),
    *_shaped(shapes.ratings),
    *_shaped(shapes.panel),
    *_shaped(shapes.trade),
    *_shaped(shapes.text),
    *_shaped(shapes.embeddings),
)
