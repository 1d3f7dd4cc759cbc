"""A suite whose target costs nothing. size.json sets the scale."""

import functools
import json
import random
import time
from pathlib import Path

from digline.core import Accuracy, Contains, CostBudget, JudgeReply, Length, LlmRubric, Regex, Usage
from digline.run import Case, Response, Suite

SIZE = json.loads(Path(__file__).with_name("size.json").read_text())
FILLER = "Thank you for writing to us about your order. " * 6


def judge(prompt: str) -> JudgeReply:
    score = round(min(1.0, random.gauss(0.8, 0.05)), 2)
    return JudgeReply(score, "The answer addresses the question and keeps a polite tone.")


@functools.cache
def read_data() -> None:
    for file in Path(__file__).with_name("data").glob("*"):
        with file.open("rb") as data:
            data.read(100)


def target(case: Case) -> Response:
    if SIZE["delay"]:
        time.sleep(SIZE["delay"])
    if case.id == "case-00000":
        read_data()
    signature = "Support" if random.random() < 0.97 else ""
    cost = random.uniform(0.001, 0.002)
    return Response(FILLER + signature, str(case.vars["question"]), cost, 5.0, Usage(120, 60))


suite = Suite(
    tenant="acme",
    environment="dev",
    name="qa",
    assertions=[
        Contains("Support", threshold=0.5),
        Regex("^[A-Z]"),
        Length(maximum=400),
        CostBudget(0.01, tolerance=0.05),
        LlmRubric("Is it helpful?", judge, 0.6, 0.02, floor_standard_errors=2),
        *(Length(maximum=500 + more) for more in range(SIZE["checks"] - 5)),
    ],
    cases=[
        Case(f"case-{number:05}", {"question": f"Where is order {number}?"}, label="positive")
        for number in range(SIZE["cases"])
    ],
    samples=SIZE["samples"],
    min_agreement=1 / SIZE["samples"],
    run_assertions=[Accuracy("contains", 0.5, 0.05)],
    record_responses=SIZE["responses"],
)
