"""Build ``debiasglm/datasets/sentiment.csv.gz``: human sentiment ratings beside four models' labels.

The texts and ratings are those of Hutto and Gilbert (ICWSM 2014). The tweets' texts go to
``sentiment_texts.csv.gz``, and the other texts stay in the cache folder. Needs pandas and, unless ``--texts-only`` is
given, torch and transformers. See ``docs/data.md``.
"""

import argparse
import hashlib
import html
import io
import subprocess
import sys
import tarfile
import time
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

OUTPUT = Path(__file__).resolve().parents[1] / "debiasglm" / "datasets" / "sentiment.csv.gz"
TEXTS = "sentiment_texts.csv.gz"
SDIST = "vaderSentiment-3.3.2"
SDIST_SHA256 = "5d7c06e027fc8b99238edb0d53d970cf97066ef97654009890b83703849632f9"
CORPORA = {
    "tweets": "tweets",
    "movies": "movieReviewSnippets",
    "products": "amazonReviewSnippets",
    "editorials": "nytEditorialSnippets",
}
ROWS_PER_CORPUS = 3000
SEED = 2014
BATCH_SIZE = 32
CLASSES = ("negative", "neutral", "positive")
# Raters chose whole numbers with 0 for neutral, so a mean is neutral when 0 is the nearest of them.
THRESHOLD = 0.5
PHONE_NUMBER = r"\(?\b\d{3}\)?[ .-]?\d{3}[ .-]\d{4}\b|(?<!<)\b\d{10,}\b"  # "<333..." is a heart
# Each is common enough in every corpus that 200 rows seldom leave an empty cell and separate a logit.
# First-person pronouns are not: editorials hardly use them.
FEATURES = {
    "negation": r"\b(?:no|not|never|none|nothing|nobody|nowhere|neither|nor|cannot|without)\b|n't\b",
    "contrast": r"\b(?:but|however|although|though|yet|despite|whereas|nevertheless|nonetheless|instead)\b",
    "modal": r"\b(?:can|cannot|may|will|won't|shall|ought|(?:could|might|must|should|would)(?:n't)?)\b|'ll\b",
}


class Model(NamedTuple):
    """A pretrained model and how it is asked."""

    repo: str
    revision: str
    kind: Literal["classifier", "seq2seq", "nli"]
    prompt: str = ""
    three_class: bool = False


# Each prompt was tried on 100 texts first, to rule out a model that gives one label to everything.
MODELS = {
    "distilbert": Model(
        "distilbert/distilbert-base-uncased-finetuned-sst-2-english",
        "714eb0fa89d2f80546fda750413ed43d93601a13",
        "classifier",
    ),
    # It never answered "neutral" in the trial, so it has no three-class column.
    "flan_small": Model(
        "google/flan-t5-small",
        "0fc9ddf78a1e988dac52e2dac162b0ede4fd74ab",
        "seq2seq",
        "{text}\nIs the sentiment of this text positive, negative or neutral?",
    ),
    "flan_base": Model(
        "google/flan-t5-base",
        "7bcac572ce56db69c1ea7c8af255c5d7c9672fc2",
        "seq2seq",
        "{text}\nIs this text positive, negative or neutral? If it states a fact, answer neutral.",
        three_class=True,
    ),
    # Its outputs are contradiction, neutral and entailment, which line up with CLASSES.
    "bart": Model(
        "facebook/bart-large-mnli",
        "d7645e127eaf1aefc7862fd59a17a5aa8558b8ce",
        "nli",
        "This is good.",
        three_class=True,
    ),
}


def read_corpora(cache: Path) -> pd.DataFrame:
    """Fetch the rated texts and draw the same number at random from each corpus."""
    sdist = cache / f"{SDIST}.tar.gz"
    if not sdist.exists():
        # The wheel leaves the corpora out.
        options = ["--no-deps", "--no-binary", "vaderSentiment", "--dest", str(cache)]
        subprocess.run([sys.executable, "-m", "pip", "download", *options, "vaderSentiment==3.3.2"], check=True)
    if hashlib.sha256(sdist.read_bytes()).hexdigest() != SDIST_SHA256:
        raise SystemExit(f"{sdist} has the wrong checksum. Delete it and run again.")
    inner = read_member(sdist.read_bytes(), f"{SDIST}/additional_resources/hutto_ICWSM_2014.tar.gz")

    rng = np.random.default_rng(SEED)
    rows = []
    for corpus, stem in CORPORA.items():
        lines = read_member(inner, f"hutto_ICWSM_2014/{stem}_GroundTruth.txt").splitlines()
        for i in np.sort(rng.choice(len(lines), ROWS_PER_CORPUS, replace=False)):
            source_id, rating, text = lines[i].decode("utf-8-sig").split("\t", 2)
            # Ids are "<document>_<sentence>", or one number where the source does not group its texts.
            document = f"{corpus}-{source_id.split('_')[0]}"
            rows.append((corpus, document, float(rating), html.unescape(text).strip()))
    return pd.DataFrame(rows, columns=["corpus", "document", "rating", "text"])


def read_member(archive: bytes, name: str) -> bytes:
    """Read one file of a tar archive without unpacking the rest."""
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        member = tar.extractfile(name)
        assert member is not None
        return member.read()


def annotate(spec: Model, texts: list[str]) -> NDArray[np.float32]:
    """Give each text's class probabilities, "positive" last, from one forward pass."""
    import torch
    import transformers

    seq2seq = spec.kind == "seq2seq"
    loader = transformers.AutoModelForSeq2SeqLM if seq2seq else transformers.AutoModelForSequenceClassification
    model = loader.from_pretrained(spec.repo, revision=spec.revision, dtype=torch.bfloat16).eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(spec.repo, revision=spec.revision)
    if spec.kind == "nli":
        tokens = tokenizer(texts, [spec.prompt] * len(texts))["input_ids"]
    else:
        tokens = tokenizer([spec.prompt.format(text=t) for t in texts] if seq2seq else texts)["input_ids"]
    answers = [tokenizer.encode(word, add_special_tokens=False)[0] for word in CLASSES]

    # Texts of like length share a batch, so little time goes on padding.
    order = np.argsort([len(t) for t in tokens], kind="stable")
    batches = []
    with torch.inference_mode():
        for start in range(0, len(order), BATCH_SIZE):
            ids = [tokens[i] for i in order[start : start + BATCH_SIZE]]
            batch = tokenizer.pad({"input_ids": ids}, return_tensors="pt")
            if seq2seq:
                first = torch.full((len(ids), 1), model.config.decoder_start_token_id)
                logits = model(**batch, decoder_input_ids=first).logits[:, 0, answers]
            else:
                logits = model(**batch).logits
            batches.append(logits.float().softmax(dim=1).numpy())
    probabilities: NDArray[np.float32] = np.concatenate(batches)[np.argsort(order)]
    return probabilities


def cached_annotations(name: str, texts: list[str], cache: Path) -> NDArray[np.float32]:
    """Run a model unless the cache holds its output for this very prompt and these very texts."""
    key = hashlib.sha256(repr((tuple(MODELS[name]), texts)).encode()).hexdigest()[:12]
    path = cache / f"{name}-{key}.npy"
    if not path.exists():
        start = time.perf_counter()
        np.save(path, annotate(MODELS[name], texts))
        print(f"{name}: {time.perf_counter() - start:.0f} s", flush=True)
    probabilities: NDArray[np.float32] = np.load(path)
    return probabilities


def build_table(sample: pd.DataFrame, cache: Path) -> pd.DataFrame:
    """Put the human labels, text features and model labels in one table without the texts."""
    table = sample[["corpus", "document"]].assign(rating=sample["rating"].round(3))
    positive, negative = table["rating"] >= THRESHOLD, table["rating"] <= -THRESHOLD
    table["positive"] = positive.astype(int)
    table["sentiment"] = np.select([positive, negative], ["positive", "negative"], "neutral")

    text = sample["text"].str.lower().str.replace("\u2019", "'")
    table["words"] = [len(t.split()) for t in text]
    for feature, pattern in FEATURES.items():
        table[feature] = text.str.contains(pattern).astype(int)

    outputs = {name: cached_annotations(name, sample["text"].tolist(), cache) for name in MODELS}
    # Labels come from the rounded probabilities, so the two agree in the shipped file.
    rounded = {name: output[:, -1].astype(float).round(4) for name, output in outputs.items()}
    for name in MODELS:
        table[f"llm_{name}"] = (rounded[name] > 0.5).astype(int)
    for name in MODELS:
        table[f"prob_{name}"] = rounded[name]
    for name, spec in MODELS.items():
        if spec.three_class:
            table[f"class_{name}"] = np.array(CLASSES)[outputs[name].argmax(axis=1)]
    return table


def tweet_texts(sample: pd.DataFrame) -> pd.DataFrame:
    """Give the texts that ship. The other corpora quote writing that is not their compilers' to license."""
    tweets = sample.loc[sample["corpus"] == "tweets", ["document", "text"]]
    return tweets.assign(text=tweets["text"].str.replace(PHONE_NUMBER, "number_removed", regex=True))


def write(table: pd.DataFrame, path: Path) -> None:
    """Write without a timestamp, so that the same table gives the same bytes."""
    table.to_csv(path, index=False, lineterminator="\n", compression={"method": "gzip", "mtime": 0})


def accuracy(table: pd.DataFrame) -> pd.DataFrame:
    """Give the share of each model's labels that match the human ones, by corpus."""
    truth = {"llm": "positive", "class": "sentiment"}
    hits = table.filter(regex="^(llm|class)_").apply(lambda c: c == table[truth[str(c.name).split("_")[0]]])
    shares = hits.groupby(table["corpus"], sort=False).mean()
    shares.loc["all"] = hits.mean()
    return shares


def main() -> None:
    """Write the table and print the models' accuracy."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cache", type=Path, help="folder outside the repository for texts and model outputs")
    parser.add_argument("--output", type=Path, default=OUTPUT, help="where to write the table")
    parser.add_argument("--texts-only", action="store_true", help="write the texts beside the table; run no model")
    args = parser.parse_args()
    args.cache.mkdir(parents=True, exist_ok=True)
    sample = read_corpora(args.cache)
    write(tweet_texts(sample), args.output.with_name(TEXTS))
    if not args.texts_only:
        table = build_table(sample, args.cache)
        write(table, args.output)
        print(accuracy(table).round(3).to_string())


if __name__ == "__main__":
    main()
