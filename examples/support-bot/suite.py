"""Six questions, each asked twice, with three checks on every answer."""

import json
from pathlib import Path

import app
from digline.core import Contains, Equals, Length
from digline.run import Case, Response, Suite

CASES = json.loads(Path(__file__).with_name("cases.json").read_text(encoding="utf-8"))


def target(case: Case) -> Response:
    question = str(case.vars["question"])
    return Response(output=app.answer(question), input=question, cost_usd=0.0)


suite = Suite(
    tenant="shop",
    environment="dev",
    name="support",
    assertions=[
        Equals(name="states_the_policy"),
        Contains("Spoke & Sprocket", name="is_signed"),
        Length(maximum=200, name="is_short"),
    ],
    cases=[Case(**case) for case in CASES],
    samples=2,
    min_agreement="2/2",
    artifacts=[Path("signature.txt")],
)
