"""What people look at: the pages in a real browser, and the events in TensorBoard."""

import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from selenium import webdriver
from selenium.webdriver.common.by import By
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from programs import BIN, embed, rows_of, run, train, write_classes

MARKUP = "<img src=x onerror=alert(1)>&amp;\"'é"
SMALL = ["backbone.width=4", "epochs=2"]


@pytest.fixture(scope="module")
def browser():
    driver = shutil.which("chromedriver")
    if driver is None and not os.environ.get("CI"):
        pytest.skip("install chromium and chromium-driver")
    options = webdriver.ChromeOptions()
    for flag in ("headless", "no-sandbox", "disable-background-networking", "window-size=1200,900"):
        options.add_argument(f"--{flag}")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as chrome:
        yield chrome


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    return write_classes(tmp_path_factory.mktemp("data") / MARKUP, [MARKUP, "<b>plain"], 16)


def texts(browser, selector):
    return [element.text for element in browser.find_elements(By.CSS_SELECTOR, selector)]


def open_page(browser, path):
    """Also checks what must hold of any page."""
    browser.get(path.as_uri())
    assert browser.get_log("browser") == []
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []
    assert browser.execute_script("return [...document.images].every(i => i.naturalWidth > 0)")
    assert browser.execute_script("return document.documentElement.scrollWidth <= innerWidth")
    assert not browser.find_elements(By.CSS_SELECTOR, "script, [onerror]")
    for line in browser.find_elements(By.TAG_NAME, "polyline"):
        for point in line.get_dom_attribute("points").split():
            x, y = map(float, point.split(","))
            assert 0 < x < 360 and 0 < y < 204


def test_a_runs_page_stands_alone(browser, images, tmp_path):
    folder = train(images, tmp_path / MARKUP, *SMALL, f"data.val={json.dumps(str(images))}")
    open_page(browser, shutil.copy(folder / "report.html", tmp_path / "alone.html"))
    assert texts(browser, "h1") == [str(folder)]
    assert texts(browser, "h2") == [
        "Verdict",
        "Curves",
        "Feature health",
        "Where the time went",
        "Nearest neighbours",
        "Sample views",
        "Recipe",
    ]
    assert "8 of 8" in texts(browser, ".headline b")
    assert {"Loss", "kNN top-1 on data.val, %", "Effective rank of the backbone"} <= set(
        texts(browser, "figcaption")
    )
    assert len(browser.find_elements(By.TAG_NAME, "img")) == 6 * 9 + 6 * 3
    assert all(name.startswith(str(images)) for name in texts(browser, ".name"))
    assert not browser.find_elements(By.CSS_SELECTOR, "meta[http-equiv=refresh]")

    features, paths = embed(folder, images)
    features /= np.linalg.norm(features, axis=1, keepdims=True)
    for strip in browser.find_elements(By.CSS_SELECTOR, "section > .strip"):
        query, *names = (i.get_attribute("alt") for i in strip.find_elements(By.TAG_NAME, "img"))
        cosines = features @ features[paths.index(query)]
        shown = [cosines[paths.index(name.rpartition(", cosine")[0])] for name in names]
        assert shown == pytest.approx(np.sort(cosines)[-2:-10:-1], abs=1e-5)


def test_a_runs_page_is_there_while_it_trains(browser, images, tmp_path):
    settings = ["backbone.width=4", "batch_size=8", "epochs=1000000", "log_every=1"]
    command = [
        BIN / "passl_train",
        "-c",
        "moco.yaml",
        "--data",
        images,
        "--output",
        tmp_path / "run",
    ]
    page = tmp_path / "run" / "report.html"
    with subprocess.Popen([*command, "-o", *settings], stderr=subprocess.DEVNULL) as process:
        try:
            while not (page.exists() and "Nearest" in page.read_text()):
                assert process.poll() is None
                time.sleep(0.05)
        finally:
            live = shutil.copy(page, tmp_path / "live.html") if page.exists() else None
            process.send_signal(signal.SIGTERM)
    open_page(browser, live)
    assert texts(browser, "body > p")[0].startswith("training")
    assert "Loss" in texts(browser, "figcaption")
    assert browser.find_elements(By.CSS_SELECTOR, "meta[http-equiv=refresh]")
    open_page(browser, page)
    assert texts(browser, "body > p")[0].startswith("stopped")


def test_a_sweeps_page_ranks_its_trials_and_leads_to_them(browser, images, tmp_path):
    sweep = {
        "base": "moco.yaml",
        "set": {"backbone.width": 4, "batch_size": 8, "epochs": 3},
        "grid": {"optimizer.lr": [0.001, 0.1, 1e38], "data.train": [str(images)]},
        "probe": {"train": str(images)},
        "halving": {"factor": 2, "rounds": 2},
    }
    (tmp_path / "sweep.yaml").write_text(json.dumps(sweep, ensure_ascii=False))
    result = run("passl_sweep", "--config", tmp_path / "sweep.yaml", "--output", tmp_path / MARKUP)
    open_page(browser, tmp_path / MARKUP / "report.html")
    assert texts(browser, "h1") == [MARKUP]
    assert texts(browser, "td:nth-child(3)") == ["done", "done", "failed"]
    assert texts(browser, "td:nth-child(5)") == 3 * [str(images)]
    assert "diverged" in texts(browser, "td:last-child")[-1]
    assert texts(browser, ".best td")[0] == result["best"]["trial"]
    assert len(texts(browser, "figure")) == 5
    browser.find_element(By.CSS_SELECTOR, ".best a").click()
    assert texts(browser, "h1")[0].endswith(result["best"]["folder"])


def test_tensorboard_has_the_start_and_the_warnings(images, tmp_path):
    folder = train(images, tmp_path / "run", *SMALL, f"data.val={json.dumps(str(images))}")
    events = EventAccumulator(str(folder)).Reload()
    assert [event.step for event in events.Scalars("knn_top1")] == [0, 4, 8]
    assert b"share 32 images" in events.Tensors("warnings/1")[0].tensor_proto.string_val[0]
    assert "warnings/1" in events.PluginTagToContent("text")


def test_tensorboard_shows_each_step_once_after_a_resume(images, tmp_path):
    folder = train(images, tmp_path / "run", *SMALL, "max_steps=3")
    saved = (folder / "last.safetensors").read_bytes()
    train(images, folder, *SMALL, "max_steps=6")
    (folder / "last.safetensors").write_bytes(saved)  # as if it had been killed before saving again
    train(images, folder, *SMALL)

    events = EventAccumulator(str(folder)).Reload()
    lines = [json.loads(line) for line in (folder / "metrics.jsonl").read_text().splitlines()]
    for key in ("loss", "lr", "effective_rank"):
        assert [event.step for event in events.Scalars(key)] == list(range(1, 9))
        assert [event.value for event in events.Scalars(key)] == pytest.approx(
            [line[key] for line in lines]
        )


def test_a_comparisons_page_stands_alone(browser, images, tmp_path):
    data = shutil.copytree(images, tmp_path / "data")
    shutil.move(data / "<b>plain" / "0.png", data / MARKUP / f"{MARKUP}.png")
    model = train(images, tmp_path / MARKUP, "backbone.width=4", "max_steps=0")
    page = tmp_path / "scores.html"
    flags = ["--train", data, "--with-untrained", "--no-cache", "--report", page]
    scores = run("passl_probe", "--checkpoint", model, *flags)
    open_page(browser, page)
    cells = texts(browser, ".scores td")
    assert cells[0] == str(model)
    assert cells[1].split() == [
        f"{scores['linear_top1']:.2f}",
        f"{scores['linear_top1_interval'][0]:.2f}",
        "to",
        f"{scores['linear_top1_interval'][1]:.2f}",
    ]
    assert texts(browser, ".unclear")[0].startswith("+0.00, unclear")
    counts = [str(count) for row in scores["confusion"] for count in row]
    assert texts(browser, ".confusion td") == 2 * counts
    assert MARKUP in texts(browser, ".confusion th")
    assert browser.find_elements(By.CSS_SELECTOR, ".errors img")


def test_a_classifiers_page_names_the_classes(browser, images, tmp_path):
    run(
        "passl_train",
        "-c",
        "supervised.yaml",
        "--data",
        images,
        "--output",
        tmp_path,
        "-o",
        *SMALL,
        "optimizer.lr=1e-9",
    )
    open_page(browser, tmp_path / "report.html")
    assert texts(browser, "h2")[:3] == ["Classes", "Confusions", "Worst errors"]
    assert texts(browser, ".plain td:first-child") == ["<b>plain", MARKUP]
    assert browser.find_elements(By.CSS_SELECTOR, ".errors img")
    for chart in browser.find_elements(By.CSS_SELECTOR, ".charts figure"):
        ticks = [float(tick.text) for tick in chart.find_elements(By.CSS_SELECTOR, "text[dx]")]
        assert 0 in ticks or ("%" in chart.text and max(ticks) - min(ticks) >= 5), chart.text


def test_an_exploration_shows_what_was_planted(browser, tmp_path):
    photos = write_classes(tmp_path / MARKUP, [MARKUP, "=cmd()"], 30, sides=(80, 90))
    random = np.random.default_rng(0)
    for path in photos.glob("*/*"):
        pixels = np.asarray(Image.open(path), float)
        grain = Image.fromarray(random.integers(0, 256, (20, 20), np.uint8)).resize(
            pixels.shape[1::-1], Image.BICUBIC
        )
        Image.fromarray(
            (pixels + (np.asarray(grain)[..., None] - 128.0) / 4).clip(0, 255).astype(np.uint8)
        ).save(path)
    first = Image.open(photos / MARKUP / "0.png")
    first.save(photos / MARKUP / "resaved.jpg", quality=50)
    first.resize((60, 55)).save(photos / MARKUP / "resized.png")
    first.crop((5, 2, 78, 76)).save(photos / MARKUP / "cropped.png")
    # These features make one image an outlier, and put another among the other class.
    paths = sorted(photos.glob("*/*"))
    features = random.normal(0, 0.1, (len(paths), 16))
    for row, path in zip(features, paths, strict=True):
        row[
            2
            if path.name == "7.png" and path.parent.name == MARKUP
            else int((path.parent.name == MARKUP) != (path.match("=cmd()/3.png")))
        ] += 1
    np.save(tmp_path / "features.npy", features)
    (tmp_path / "features.txt").write_text("".join(f"{path}\n" for path in paths))
    found = tmp_path / "found"
    run(
        "passl_data",
        "explore",
        "--features",
        tmp_path / "features.npy",
        "--data",
        photos,
        "--output",
        found,
        "--select",
        4,
    )

    rows = rows_of(found / "images.csv")
    assert [row["path"] for row in rows] == list(map(str, paths))
    assert {row["label"] for row in rows} == {MARKUP, "'=cmd()"}
    copies = {Path(row["path"]).name for row in rows if row["duplicate_group"]}
    assert copies == {"0.png", "resaved.jpg", "resized.png", "cropped.png"}
    assert max(rows, key=lambda row: float(row["outlier_score"]))["path"] == str(
        photos / MARKUP / "7.png"
    )
    assert {row["path"]: row["suggested_label"] for row in rows}[
        str(photos / "=cmd()" / "3.png")
    ] == MARKUP
    assert run("passl_data", "check", "--data", found / "selected.txt")["images"] == 4
    open_page(browser, found / "index.html")
    assert texts(browser, "h2") == [
        "Map",
        "To label",
        "Near-duplicates",
        "Outliers",
        "Doubtful labels",
        "Clusters",
    ]
    assert set(texts(browser, ".gallery small")) <= set(map(str, paths))
    assert len(browser.find_elements(By.CSS_SELECTOR, ".map img")) > 10


def test_the_page_of_many_rows_is_small(browser, tmp_path):
    np.save(tmp_path / "features.npy", np.random.default_rng(0).normal(size=(25_000, 8)))
    summary = run(
        "passl_data",
        "explore",
        "--features",
        tmp_path / "features.npy",
        "--output",
        tmp_path / "found",
    )
    assert summary["images"] == len(rows_of(tmp_path / "found" / "images.csv")) == 25_000
    assert Path(summary["page"]).stat().st_size < 500_000
    open_page(browser, Path(summary["page"]))
    assert len(browser.find_elements(By.TAG_NAME, "circle")) == 3000
