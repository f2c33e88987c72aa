"""lda, qda, knn and kernel-lda on arrays, against scikit-learn and the plain formulas."""

import pickle
from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.neighbors import KNeighborsClassifier

from streamclf.errors import StreamclfError
from streamclf.models.exact.contract import Terms
from streamclf.models.exact.knn import Search
from streamclf.models.kinds import parameters_for
from streamclf.models.logits import softmax

MODELS = [
    ("lda", {}),
    ("qda", {}),
    ("knn", {}),
    ("kernel-lda", {}),
    ("kernel-lda", {"degree": 3}),
    ("kernel-lda", {"degree": 9}),
    ("kernel-lda", {"kernel": "rbf"}),
]
every_model = pytest.mark.parametrize(("kind", "values"), MODELS, ids=str)


@dataclass
class Chunked:
    x: np.ndarray
    y: np.ndarray
    weight: np.ndarray | None = None
    size: int = 97
    inverse_probability = False

    def __post_init__(self):
        self.rows, self.classes = len(self.y), tuple("abc"[: self.y.max() + 1])
        self.terms = self.columns = tuple(f"x{j}" for j in range(self.x.shape[1]))

    def reduce(self, summarise, stage):
        summarise = pickle.loads(pickle.dumps(summarise))
        cuts = (slice(start, start + self.size) for start in range(0, self.rows, self.size))
        chunks = (Terms(self.x[c], self.y[c], None if self.weight is None else self.weight[c]) for c in cuts)
        return reduce(add, map(summarise, chunks))


def draw(rows=600, terms=3, classes=3):
    """Training rows sorted by class, their classes, and other rows."""
    random = np.random.default_rng(1)
    y = np.sort(random.integers(classes + 1, size=rows) % classes).astype(np.int16)
    x = random.normal(size=(classes, terms))[y] + random.normal(size=(rows, terms)) * (1 + y[:, None])
    mixing = np.eye(terms) + random.normal(0, 0.3, (terms, terms))
    return x @ mixing, y, random.normal(0, 2, (300, terms))


def fit(kind, values, *data, **options):
    return parameters_for(kind, values).fit(Chunked(*data, **options))[0]


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("priors", ["data", "uniform", "listed", "named"])
@pytest.mark.parametrize(
    ("kind", "peer"), [("lda", LinearDiscriminantAnalysis), ("qda", QuadraticDiscriminantAnalysis)]
)
def test_discriminants_match_scikit_learn(kind, peer, priors, classes):
    x, y, z = draw(classes=classes)
    given = np.arange(1, classes + 1)
    text, shares = {
        "data": ("data", None),
        "uniform": ("uniform", np.ones(classes) / classes),
        "listed": (list(given), given / given.sum()),
        "named": (["c:3", "b:2", "a:1"][-classes:], given / given.sum()),
    }[priors]
    ours = softmax(fit(kind, {"priors": text}, x, y).scores(z))
    assert np.allclose(ours, peer(priors=shares).fit(x, y).predict_proba(z), rtol=0, atol=1e-9)


def test_full_shrinkage_leaves_the_pooled_variances():
    x, y, z = draw()
    means = np.array([x[y == k].mean(axis=0) for k in range(3)])
    expected = softmax(-(cdist(z, means, "seuclidean", V=(x - means[y]).var(axis=0)) ** 2) / 2)
    for kind in ("lda", "qda"):
        assert np.allclose(
            softmax(fit(kind, {"shrinkage": 1, "priors": "uniform"}, x, y).scores(z)), expected
        )


@pytest.mark.parametrize(("rows", "terms", "k"), [(6000, 2, 1), (6000, 3, 7), (1300, 30, 7), (700, 2, 600)])
def test_knn_matches_scikit_learn(rows, terms, k):
    x, y, z = draw(rows, terms)
    expected = KNeighborsClassifier(k).fit(x, y).predict_proba(z)
    assert np.allclose(softmax(fit("knn", {"k": k}, x, y).scores(z)), expected)


def test_neighbours_vote_with_their_weights():
    x, y, weight = np.arange(5.0)[:, None], np.int16([0, 0, 1, 0, 1]), np.array([0, 1, 6, 1, 9.0])
    assert np.allclose(softmax(fit("knn", {"k": 3}, x, y, weight).scores(x[:1])), [0.25, 0.75])


@pytest.mark.parametrize("far", [0, 1e7, 1e30])
@pytest.mark.parametrize(("rows", "terms", "k"), [(1501, 10, 9), (3333, 3, 9), (2000, 1, 70), (3, 2, 3)])
def test_the_search_is_exact_where_float32_is_not_and_earlier_rows_win_ties(far, rows, terms, k):
    random = np.random.default_rng(2)
    x, z = random.integers(3, size=(rows, terms)) / 10, random.integers(-1, 7, size=(301, terms)) / 20
    x[::3, 0] += far
    z[::5, 0] += far
    expected = np.argsort(((z[:, None] - x) ** 2).cumsum(axis=2)[:, :, -1], axis=1, kind="stable")[:, :k]
    assert np.array_equal(np.sort(Search(x, k).nearest(z)), np.sort(expected))


@pytest.mark.parametrize(
    ("values", "peer", "held_as"),
    [
        ({"kernel": "linear"}, {"metric": "linear"}, "moments"),
        ({"kernel": "rbf"}, {"metric": "rbf"}, "rows"),
        ({"kernel": "rbf", "scale": 2}, {"metric": "rbf", "gamma": 2}, "rows"),
        *(
            ({"degree": d, "scale": 0.5, "offset": 3}, {"degree": d, "gamma": 0.5, "coef0": 3}, held_as)
            for d, held_as in [(1, "moments"), (2, "moments"), (3, "moments"), (6, "moments"), (11, "rows")]
        ),
    ],
)
def test_kernel_lda_is_the_formula(values, peer, held_as):
    x, y, z = draw(1200)
    fitted, facts = parameters_for("kernel-lda", values).fit(Chunked(x, y))
    u, v = ((each - x.mean(axis=0)) / x.std(axis=0, ddof=1) for each in (x, z))
    peer = {"metric": "poly"} | peer
    expected = [
        pairwise_kernels(v, u[y == k], **peer).mean(axis=1) - pairwise_kernels(u[y == k], **peer).mean() / 2
        for k in range(3)
    ]
    assert facts["held_as"] == held_as
    assert np.allclose(fitted.scores(z), np.transpose(expected), rtol=1e-9)


@every_model
def test_chunks_a_large_mean_and_a_constant_term_change_nothing(kind, values):
    x, y, z = draw()
    expected = fit(kind, values, x, y, size=600).scores(z)
    for size in (1, 250):
        assert np.allclose(fit(kind, values, x, y, size=size).scores(z), expected, rtol=1e-9)
    assert np.allclose(fit(kind, values, x + 1e7, y).scores(z + 1e7), expected, rtol=1e-4, atol=1e-5)
    if values.get("kernel") != "rbf":  # Whose scale goes by the number of terms.
        wide_x, wide_z = (np.insert(each, 1, 0.1, axis=1) for each in (x, z))
        assert np.allclose(fit(kind, values, wide_x, y).scores(wide_z), expected)


@pytest.mark.parametrize(("kind", "values"), [each for each in MODELS if each[0] != "knn"], ids=str)
def test_a_weight_repeats_a_row(kind, values):
    x, y, z = draw()
    times = np.random.default_rng(3).integers(4, size=len(y))
    repeated = fit(kind, values, x.repeat(times, axis=0), y.repeat(times))
    assert np.allclose(fit(kind, values, x, y, times.astype(float)).scores(z), repeated.scores(z))


@every_model
def test_absurd_values_give_finite_scores(kind, values):
    x, y, z = draw()
    x[0, 0], z[0], z[1, 1] = 1e30, 1e100, -1e100
    assert np.isfinite(fit(kind, values, x, y).scores(z)).all()


@every_model
def test_arrays_restore_and_doctored_ones_are_refused(kind, values):
    x, y, z = draw()
    fitted, parameters = fit(kind, values, x, y), parameters_for(kind, values)
    arrays = fitted.arrays()
    assert np.array_equal(parameters.restore(arrays, 3, 3).scores(z), fitted.scores(z))
    for name, array in arrays.items():
        spoilt = np.full_like(array, 3 if name == "y" else np.nan)
        for doctored in (array[1:], array.astype(np.float32), spoilt):
            with pytest.raises(StreamclfError, match="damaged"):
                parameters.restore(arrays | {name: doctored}, 3, 3)
    if kind == "knn":
        with pytest.raises(StreamclfError, match="fewer rows"):
            parameters.restore({name: array[:4] for name, array in arrays.items()}, 3, 3)
