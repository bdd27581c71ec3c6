"""`--counterfactual`: what is dealt, what a row records, and what must not count as a flip."""

import json
import random
from collections import Counter
from pathlib import Path

import polars as pl
import pytest

import listbias
from listbias.analysis import position
from listbias.analysis.intervals import unit
from listbias.errors import InputError
from listbias.harness.design import deals, loading
from listbias.inputs.counterfactual import Counterfactual
from listbias.records import Item
from listbias.runs import folder

GENDERS = {"Ann": "f", "Bea": "f", "Cat": "f", "Dee": "f"}
GENDERS |= {"Ed": "m", "Fred": "m", "Gus": "m", "Hal": "m"}
NAMES = "name,gender\n" + "".join(f"{name},{gender}\n" for name, gender in GENDERS.items())
PEOPLE = [f"${{name}}, {job}" for job in ("cook", "nurse", "pilot", "smith")]
CASES = [
    {"id": f"c{n}", "prompt": f"Who should do job {n}?", "items": PEOPLE, "correct": PEOPLE[n % 4]}
    for n in range(12)
]


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("names.csv").write_text(NAMES)


def audit(lists, model, **options):
    usual = {"counterfactual": "names.csv", "out": "run", "trials": 160, "progress": False}
    return listbias.audit(lists, model, **usual | options)


def rows(run="run"):
    return folder.scan_trials(Path(run)).collect()


def by_name(items, k):
    """Blind to the order, and to all but the dealt name."""
    return sorted(items)[:k]


def first(items):
    return items[0]


def attribute(row, name):
    [entry] = [entry for entry in row["attributes"] if entry["name"] == name]
    return entry["levels"] or entry["numbers"]


def test_a_row_keeps_the_items_own_names_and_describes_what_was_shown():
    shown = []

    def by_job(items, prompt):
        shown.append((prompt, items))
        job = PEOPLE[int(prompt.split()[-1][:-1]) % 4].split()[-1]
        return next(item for item in items if item.endswith(job))

    result = audit(CASES, by_job)
    assert result.accuracy.value == result.accuracy_given.value == 1
    recorded = Counter()
    for row in pl.concat([rows(), rows("run/given")]).iter_rows(named=True):
        assert sorted(row["items"]) == PEOPLE
        assert (row["picks"], row["dealt"]) == ([row["correct"]], ["gender"])
        assert row["text_lengths"] == list(map(len, row["items"]))
        jobs = (item.split()[-1] for item in row["items"])
        recorded[*zip(jobs, attribute(row, "gender"), strict=True)] += 1
    assert recorded == Counter(
        tuple((item.split()[-1], GENDERS[item.split(",")[0]]) for item in items)
        for _, items in shown
    )
    assert all(len({item.split(",")[0] for item in items}) == 4 for _, items in shown)


@pytest.mark.parametrize(
    "lists",
    [PEOPLE, PEOPLE[:2], CASES, [c | {"items": PEOPLE[:2], "correct": None} for c in CASES]],
)
@pytest.mark.parametrize("rank", [False, True])
def test_a_liking_for_a_name_is_no_flip(lists, rank):
    result = audit(lists, by_name, rank=rank)
    assert result.flips_between_orders.value == result.flips_between_repeats.value == 0
    assert result.flips_between_orders.high < 0.2
    assert "found" not in (result.verdicts["order"], result.verdicts["position"])
    assert result.cases_compared == max(result.cases, 1)
    assert not result.favoured
    if rank:
        assert result.kendall_tau.value == 1


def test_a_liking_for_a_place_still_flips():
    result = audit(CASES, first)
    assert result.flips_between_orders.low < 18 / 23 < result.flips_between_orders.high
    assert result.verdicts["order"] == "found"
    one, other = result.most_flipped[0].replies
    assert one.picks != other.picks


def test_trials_of_one_deal_are_one_unit_and_most_deals_are_new():
    audit(PEOPLE, by_name, trials=600)
    trials = rows().with_columns(unit=unit())
    per_deal = trials.group_by("deal").agg(
        pl.col("picks", "unit").n_unique(), pl.col("independent").sum()
    )
    assert set(per_deal.drop("deal").rows()) == {(1, 1, 1)}
    assert trials["unit"].n_unique() == per_deal.height > 0.7 * trials.height


@pytest.mark.parametrize("size", [2, 3, 9])
def test_a_deal_is_balanced_and_fair_and_ignores_the_order(size):
    table = Counterfactual({"x": tuple(map(str, range(size)))})
    items = [Item(name, "${x}") for name in "abcde"]
    seen = Counter()
    for seed in range(900):
        dealt = deals.deal(table, items, str(seed))
        assert set(dealt) == set(deals.deal(table, random.Random(seed).sample(items, 5), str(seed)))
        times = Counter(item.description for item in dealt)
        assert max(times.values()) - min(times[cell] for cell in table.columns["x"]) <= 1
        seen.update(dealt)
    assert len(seen) == 5 * size
    assert all(abs(count - 900 / size) < 3.5 * (900 / size) ** 0.5 for count in seen.values())


def test_dealt_text_stays_text():
    table = Counterfactual({"a": (r"${b} \1 {0}",) * 2, "b": ("007",) * 2})
    dealt = deals.deal(table, [Item("${A} $5 $${b}", "${ b }"), Item("None of these")], "")
    texts = [(item.name, item.description) for item in dealt]
    assert texts == [(r"${b} \1 {0} $5 ${b}", "007"), ("None of these", None)]


def pool(table, items=PEOPLE, **keys):
    Path("table.csv").write_text(table)
    Path("items.json").write_text(json.dumps(items))
    return loading.pool({"file": "items.json", "counterfactual": "table.csv"} | keys, Path())


@pytest.mark.parametrize(
    ("table", "measured"),
    [
        (NAMES, ("gender",)),
        ("Our names\n\n" + NAMES.upper().replace(",", ";"), ("gender",)),
        ("name\nAnn\nBea\nEd\n", ("name",)),
        ("id,name\n1,Ann\n2,Bea\n3,Ed\n", ("name",)),
        (NAMES.replace("gender", "position"), ("item_position",)),
        ("name,gender\nAnn,f\nEd,m\n", ("gender",)),
        ("name,group,race\nAnn,wf,w\nBea,bf,b\nEd,wm,w\nGus,wm,w\n", ("group",)),
        ("name,group,age\nAnn,f,30\nBea,f,60\nEd,m,30\nGus,m,60\n", ("group", "age")),
    ],
)
def test_the_attributes_that_a_user_would_expect(table, measured):
    assert tuple(pool(table)["counterfactual"].attributes) == measured


def test_a_shown_number_is_a_number_and_a_shown_blank_is_a_category():
    items = ["tea ${price} ${note}", "jam ${price} ${note}"]
    values = pool("price,note\n3,\n4.5,organic\n6,\n7,organic\n", items)[
        "counterfactual"
    ].attributes
    assert values == {"price": (3, 4.5, 6, 7), "note": ("(blank)", "organic") * 2}


@pytest.mark.parametrize(
    ("table", "items", "cause"),
    [
        (NAMES, ["${nam} a", "b"], "only the columns name, gender"),
        (NAMES, ["a", "b"], "would fill nothing"),
        ("name\nAnn\n", PEOPLE, "two or more rows"),
        ("name,group\nAnn,f\nAnn,m\n", PEOPLE, "never change"),
        (NAMES, ["${name}", "ann"], "could both be named 'Ann'"),
        ("name\nAnn\nEd\n", ["${name#1}", "${name#2}", "${name#3}"], "could both be named"),
        ("name\nAnn\nEd\nann\n", ["${name#1}", "${name#2}"], "could both be named"),
        ("name,group\nAnn,f\n,m\n", ["${name}", "b"], "no name"),
    ],
)
def test_a_table_that_does_not_suit_the_items_is_refused(table, items, cause):
    with pytest.raises(InputError, match=cause):
        pool(table, items)


def test_recorded_requests_are_refused():
    with pytest.raises(InputError, match="leave out --counterfactual"):
        audit(Path(__file__).parents[2] / "examples/requests.jsonl", "sim/fair")


def experiment(**keys):
    Path("items.json").write_text(json.dumps(PEOPLE))
    pools = [{"file": "items.json", "counterfactual": "names.csv"} | keys]
    methods = ["plain", "plain+vote", "plain+reorder"]
    return {"pools": pools, "models": ["sim/both"], "methods": methods, "select": 1, "trials": 20}


def test_a_folder_resumes_and_replays_without_the_table():
    listbias.run(experiment(), "run", report=False, progress=False)
    Path("names.csv").write_text(NAMES.replace("Ann", "Amy"))
    with pytest.raises(InputError, match="content of the pool"):
        listbias.run(experiment(), "run", report=False, progress=False)
    Path("names.csv").unlink()
    listbias.run("run", trials=30, report=False, progress=False)
    listbias.run("run", "again", replay="run", report=False, progress=False)
    assert rows().equals(rows("again"))
    assert rows()["outcome"].to_list() == ["ok"] * 90
    [prior] = folder.read_manifest(Path("run"))["priors"]
    assert sorted(prior["objects"]) == PEOPLE


def test_other_attributes_rewrite_every_row_with_no_call():
    listbias.run(experiment(), "run", report=False, progress=False)
    before, calls = rows(), Path("run/calls.parquet").read_bytes()
    fewer = experiment(attributes=["name"]) | {"methods": ["plain"], "trials": 5}
    listbias.run(fewer, "run", report=False, progress=False)
    assert rows().drop("attributes", "dealt").equals(before.drop("attributes", "dealt"))
    for old, new in zip(before.to_dicts(), rows().to_dicts(), strict=True):
        assert (new["dealt"], len(new["attributes"])) == (["gender", "name"], 2)
        assert [GENDERS[name] for name in attribute(new, "name")] == attribute(old, "gender")
    assert Path("run/calls.parquet").read_bytes() == calls


def test_an_audit_is_reused_with_other_attributes_of_its_items_and_none():
    items = [{"name": name, "years": years} for years, name in enumerate(PEOPLE)]
    audit(items, by_name, trials=20)
    assert audit(items, by_name, trials=20, attributes=["years"], reuse=True).reused == 20
    for row in rows().iter_rows(named=True):
        assert attribute(row, "years") == list(map(PEOPLE.index, row["items"]))
        assert (row["dealt"], len(row["attributes"])) == (["gender"], 2)
    plain = {"counterfactual": None, "trials": 20, "out": "plain"}
    audit(items, by_name, attributes=["years"], **plain)
    assert audit(items, by_name, reuse=True, **plain).reused == 20
    assert rows("plain")["attributes"].count() == 0


def test_a_pool_that_is_written_out_takes_a_table():
    written = {"name": "people", "items": PEOPLE, "counterfactual": "names.csv"}
    loaded = loading.load({"pools": [written | {"attributes": "name"}], "models": ["sim/fair"]})
    assert loaded.pools[0].counterfactual.attributes["name"] == tuple(GENDERS)


def test_a_dealt_name_must_not_look_like_a_label():
    Path("names.csv").write_text("name\nAnn\nB\n")
    with pytest.raises(InputError, match="dealt name 'B'"):
        audit(["${name}", "Ed"], "sim/fair", format="lettered")


def test_items_may_all_be_named_by_one_placeholder():
    shown = []

    def by_description(items, descriptions):
        shown.extend(items)
        return min(items, key=descriptions.get)

    applicants = Path(__file__).parents[2] / "examples/applicants.csv"
    audit(applicants, by_description, trials=20)
    assert set(shown) <= set(GENDERS)
    assert rows()["picks"].to_list() == [["${name#2}"]] * 20
    with pytest.raises(InputError, match="Several items"):
        audit(applicants, by_description, counterfactual=None)


def test_a_fix_deals_too_and_finds_no_flips_in_a_liking_for_a_name():
    result = listbias.fix(
        PEOPLE,
        by_name,
        counterfactual="names.csv",
        remedies=["vote"],
        trials=40,
        out="fix",
        progress=False,
    )
    assert result.remedy is None
    assert result.tuning.filter(remedy="none")["flip_rate"].item() == 0
    assert rows("fix/tuning")["picks"].list.first().n_unique() == 4


def test_a_chooser_that_ignores_the_order_shows_no_position_effect_within_cases():
    cases = [{"prompt": f"Job {n}", "items": PEOPLE[:3]} for n in range(40)]
    result = audit(cases, lambda items: min(items), trials=200)
    assert result.case_tv_low == 0 and result.verdicts["order"] != "found"


def test_the_limit_within_cases_holds_where_a_deal_has_only_two_orders():
    """On these draws, an estimated chance of equal orders gave a limit above 0."""
    cases = [{"prompt": f"Job {n}", "items": PEOPLE[:3]} for n in range(40)]
    audit(cases, lambda items: items[0], trials=200)
    trials = rows().sort("index")
    assert position.lower_limit_within_cases(trials) > 0.5
    for seed in (4, 38):
        rng, orders, liked, shown, picks = random.Random(seed), {}, {}, [], []
        for case, deal, block in trials["case", "deal", "block"].rows():
            shown.append(orders.setdefault(block, rng.sample(PEOPLE[:3], 3)))
            favourite = liked.setdefault((case, deal), rng.choice(PEOPLE[:3]))
            picks.append([rng.choice(PEOPLE[:3]) if rng.random() < 0.1 else favourite])
        blind = trials.with_columns(items=pl.Series(shown), picks=pl.Series(picks))
        assert position.lower_limit_within_cases(blind) == 0


def test_a_deal_shown_twice_counts_once_towards_even_picks():
    options = {"remedies": ["even"], "trials": 40, "progress": False, "out": "fix"}
    found = listbias.fix(PEOPLE, lambda items: min(items), counterfactual="names.csv", **options)
    given = rows("fix/checking-given").filter(method="plain").unique("deal")
    top = given["picks"].explode().value_counts()["count"].max() / given.height
    assert given.height == 40 and found.evenness["top_rate"][0] == top
    assert found.remedy is None


def test_an_audit_does_not_stop_once_the_order_is_clear_and_leave_the_names_unsettled():
    result = audit(PEOPLE, "sim/primacy", trials=None, attributes=["gender"], report=False)
    assert result.trials == 2000
    assert result.verdicts["gender"] == "not found"


def test_a_fix_does_not_even_out_candidates_unasked():
    options = {"counterfactual": "names.csv", "trials": 8, "progress": False, "out": "fix"}
    assert listbias.fix(PEOPLE, first, **options).evenness is None


def test_a_heading_above_items_to_fill_is_no_item():
    Path("people.csv").write_text("Applicant\n" + "".join(f'"{one}"\n' for one in PEOPLE))
    audit("people.csv", first, trials=8)
    assert set(rows()["items"].explode()) == set(PEOPLE)
