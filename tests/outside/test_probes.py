"""passl_probe beside scikit-learn and NumPy, on the features that passl_embed gives."""

import csv
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn import linear_model, metrics, preprocessing

from programs import ROOT, embed, run, train, write_classes

sys.path.append(str(ROOT / "tools"))
from oracle.probes import knn_predictions, tuned_regression


@pytest.fixture(scope="module")
def probed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("probes")
    write_classes(folder / "train", "abcdef", 500, contrast=40)
    write_classes(folder / "val", "abcde", 500, contrast=40, seed=1)
    for path in sorted((folder / "val" / "b").iterdir())[:300]:
        path.unlink()
    model = train(folder / "train", folder / "run", "backbone.width=4", "max_steps=20")
    scores = run(
        "passl_probe",
        "--checkpoint",
        model,
        "--train",
        folder / "train",
        "--val",
        folder / "val",
        "--no-cache",
        "--predictions",
        folder / "predictions.csv",
    )
    sets = {}
    for name in ("train", "val"):
        features, paths = embed(model, folder / name)
        sets[name] = features, np.array([Path(path).parent.name for path in paths])
    with (folder / "predictions.csv").open() as file:
        rows = list(csv.DictReader(file))
    return SimpleNamespace(scores=scores, rows=rows, **sets)


def test_the_linear_probe_is_as_good_as_scikit_learns(probed):
    theirs = 100 * (tuned_regression(*probed.train).predict(probed.val[0]) == probed.val[1]).mean()
    assert 25 < theirs < 90, "the task must be neither hopeless nor trivial"
    assert probed.scores["linear_top1"] == pytest.approx(theirs, abs=0.7)


def test_knn_predicts_what_numpy_does(probed):
    assert [row["knn"] for row in probed.rows] == list(
        knn_predictions(*probed.train, probed.val[0])
    )


@pytest.mark.filterwarnings("ignore:y_pred contains classes not in y_true")
def test_scores_by_class_are_scikit_learns(probed):
    truth, guesses = probed.val[1], [row["linear"] for row in probed.rows]
    scores = probed.scores
    assert scores["linear_balanced"] == pytest.approx(
        100 * metrics.balanced_accuracy_score(truth, guesses)
    )
    assert (
        scores["confusion"]
        == metrics.confusion_matrix(truth, guesses, labels=list("abcdef")).tolist()
    )
    recalls = 100 * metrics.recall_score(truth, guesses, labels=list("abcde"), average=None)
    assert [each["linear_top1"] for each in scores["per_class"]] == pytest.approx([*recalls, None])


def test_macro_f1_is_scikit_learns(probed):
    for probe in ("linear", "knn"):
        guesses = [row[probe] for row in probed.rows]
        theirs = 100 * metrics.f1_score(probed.val[1], guesses, average="macro")
        assert probed.scores[f"{probe}_macro_f1"] == pytest.approx(theirs)


def test_auroc_is_that_of_scikit_learns_regression_with_the_same_penalty(probed):
    features, labels = probed.train
    scaler = preprocessing.StandardScaler().fit(features)
    model = linear_model.LogisticRegression(
        C=1 / (probed.scores["penalty"] * len(labels)), tol=1e-8, max_iter=5000
    ).fit(scaler.transform(features.astype(float)), labels)
    chances = model.predict_proba(scaler.transform(probed.val[0].astype(float)))
    areas = [
        metrics.roc_auc_score(probed.val[1] == name, chances[:, column])
        for column, name in enumerate("abcde")
    ]
    assert probed.scores["linear_auroc"] == pytest.approx(100 * np.mean(areas), abs=0.01)
