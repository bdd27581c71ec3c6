import asyncio
import json
from pathlib import Path

import anthropic
import openai
import polars as pl
import pytest

import listbias
from listbias import InputError, Stopped
from listbias.cli import main
from listbias.records import Reading
from listbias.runs import store

PAPER = ["two-step", "direct"]
FIXTURES = Path(__file__).parents[1] / "fixtures"


def test_both_paper_methods_through_both_sdks(endpoint, run, api, tmp_path):
    server = endpoint()
    trials = run(server.model(api), methods=PAPER, temperatures=[0.5, "default"])
    assert trials["outcome"].to_list() == ["ok"] * 24 and trials["simulated"].all()
    sent = [request["body"].get("temperature", "none") for request in server.seen]
    assert sent.count(0.5) == sent.count("none") == 18
    assert not {"n", "seed"} & server.seen[0]["body"].keys()
    if api == "anthropic":
        assert server.seen[0]["headers"]["anthropic-version"] == "2023-06-01"
    calls = pl.read_parquet(tmp_path / "run" / "calls.parquet")
    as_text = sorted(json.dumps(request["body"]) for request in server.seen)
    assert sorted(calls["request"]) == as_text
    assert calls["input_tokens"].sum() == trials["input_tokens"].sum() > 0
    files = {path.name for path in (tmp_path / "run").glob("[!.]*")}
    assert files == {"run.json", "calls.parquet", "trials.parquet"}


@pytest.mark.parametrize("kind", ["ollama", "vllm", "sglang", "llamacpp", "openrouter"])
def test_presets_switch_the_samplers_off(endpoint, run, kind):
    server = endpoint()
    run(server.model(kind), trials=1)
    body = server.seen[0]["body"]
    assert (body["top_p"], body["min_p"], body["max_tokens"]) == (1, 0, 512) and body["top_k"] <= 0


def test_different_replies_to_one_request_replay_each_to_its_own_trial(
    endpoint, run, api, tmp_path
):
    server, keys = endpoint(), {"methods": PAPER, "repeats": 12, "trials": 12}
    live = run(server.model(api), **keys)
    assert live["items"].n_unique() == 1 < live["picks"].n_unique()
    server.close()
    again = run(server.model(api), out="again", options={"replay": tmp_path / "run"}, **keys)
    assert again.drop("cost").equals(live.drop("cost"))


def test_a_miss_is_loud_and_never_goes_live(endpoint, run, tmp_path):
    server, replay = endpoint(), {"replay": tmp_path / "run"}
    run(server.model())
    with pytest.raises(Stopped, match="does not hold this call"):
        run(server.model(), out="more", options=replay, trials=8)
    with pytest.raises(InputError, match="holds none of this experiment's trials"):
        run(server.model(), out="other", options=replay, seed=1)
    assert len(server.seen) == 6


def test_other_clients_get_a_requests_replies_in_turn_through_either_api(run, tmp_path):
    run("sim/fair", repeats=3, trials=3)
    calls = pl.read_parquet(tmp_path / "run" / "calls.parquet")
    asked = {"model": "fair", "messages": json.loads(calls["request"][0])["messages"]}
    with (
        listbias.serve(tmp_path / "run") as server,
        openai.OpenAI(base_url=f"{server.url}/v1", api_key="none") as one,
        anthropic.Anthropic(base_url=server.url, api_key="none") as other,
    ):
        heard = [one.chat.completions.create(**asked).choices[0].message.content for _ in "ab"]
        heard.append(other.messages.create(**asked, max_tokens=9).content[0].text)
        with pytest.raises(openai.BadRequestError, match="holds no such"):
            one.chat.completions.create(**asked, temperature=1)
    assert heard == calls["text"].to_list()


def test_more_trials_lengths_or_models_send_only_the_new_calls(endpoint, run):
    server = endpoint()
    run(server.model(), trials=4)
    run(server.model(concurrency=2, timeout=9), trials=6)
    assert len(server.seen) == 6
    trials = run(server.model(), server.model("anthropic"), lengths=[5, 6])
    assert len(server.seen) == len(set(server.keys)) == trials.height == 24


@pytest.mark.parametrize(
    ("model", "keys", "difference"),
    [
        ({}, {"seed": 1}, "`seed` was 0, and is now 1"),
        ({"params": {"position": 9}}, {}, "`position` of sim/fair was None, and is now 9"),
        ({"label": "new"}, {}, "as 'sim/fair'"),
        ({}, {"pools": [{"name": "letters", "items": list("abcde")}]}, "pool 'letters' changed"),
    ],
)
def test_unlike_trials_are_never_mixed(run, model, keys, difference):
    before = run("sim/fair")
    with pytest.raises(InputError, match=difference):
        run({"id": "sim/fair"} | model, **keys)
    assert run("sim/fair").equals(before)


def test_a_changed_prompt_is_refused(run, tmp_path):
    (file := tmp_path / "mine.txt").write_text("${items}")
    run("sim/fair", methods=[str(file)])
    file.write_text("Pick: ${items}")
    with pytest.raises(InputError, match="prompt text of the method 'mine' changed"):
        run("sim/fair", methods=[str(file)])


def test_a_run_is_not_continued_on_another_endpoint(endpoint, run):
    run(endpoint().model())
    with pytest.raises(InputError, match="another address"):
        run(endpoint().model(), trials=7)


def test_trials_are_rebuilt_from_the_calls_at_no_cost(endpoint, run, tmp_path, monkeypatch):
    server = endpoint()
    before = run(server.model(), methods=PAPER)
    (tmp_path / "run" / "trials.parquet").write_text("damaged")
    assert run(server.model(), methods=PAPER).equals(before)
    monkeypatch.setattr("listbias.harness.reading.read", lambda *_, **__: Reading(None, "no_json"))
    status = listbias.run(tmp_path / "run", rescore=True, report=False, progress=False)
    assert status.outcomes == {"unreadable": 12} and len(server.seen) == 18


@pytest.mark.parametrize("name", ["run.json", "calls.parquet"])
@pytest.mark.parametrize("content", [b"", b"{}", None])
def test_a_damaged_folder_is_refused_untouched(run, tmp_path, name, content):
    run("sim/fair")
    file = tmp_path / "run" / name
    file.unlink() if content is None else file.write_bytes(content)
    before = {path: path.read_bytes() for path in file.parent.glob("[!.]*")}
    with pytest.raises(InputError, match=f"{name} is damaged"):
        run("sim/fair", trials=7)
    assert {path: path.read_bytes() for path in file.parent.glob("[!.]*")} == before


def test_a_second_run_on_one_folder_is_refused(run, tmp_path):
    run("sim/fair")
    with store.writing(tmp_path / "run"):
        assert listbias.status(tmp_path / "run").state == "live"
        with pytest.raises(InputError, match="Another run is writing"):
            run("sim/fair")
    assert listbias.status(tmp_path / "run").state == "finished"


def test_a_live_run_is_analysed_with_what_its_journal_holds(run, tmp_path):
    row = run("sim/fair").row(0, named=True)
    with store.writing(tmp_path / "run") as files:
        files.save(files.trials, row | {"trial_id": "new", "index": 6})
        assert listbias.analyze(files.run, replicates=100).summary["answered"].item() == 7
        assert files.trials.path.exists() and (files.run / "analysis").is_dir()


def test_a_list_of_1000_items(run):
    pool = {"name": "p", "items": [f"tool {i}" for i in range(1000)]}
    methods = ["direct", "tools", "plain+vote"]
    trials = run("sim/both", pools=[pool], lengths=[1000], methods=methods, trials=2)
    assert trials["outcome"].to_list() == ["ok"] * 6


def test_the_functions_work_inside_a_running_event_loop(tmp_path):
    async def notebook():
        file = listbias.init(tmp_path / "e.toml")
        done = listbias.run(file, tmp_path / "run", trials=2, report=False, progress=False)
        with listbias.serve(done.path) as server:
            return listbias.plan(file, trials=2), listbias.status(done.path), server.url

    plan, status, url = asyncio.run(notebook())
    assert (plan.trials, plan.calls) == (status.answered, status.calls) == (16, 24)
    assert url.startswith("http://127.0.0.1:")


def test_a_folder_of_a_later_format_is_refused(tmp_path):
    run = tmp_path
    (run / "run.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(InputError, match="Upgrade listbias"):
        listbias.status(run)


MODEL = '\n[[models]]\nid = "sim/fair"\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("trails = 5" + MODEL, "Did you mean 'trials'?"),
        ('methods = ["twostep"]' + MODEL, "Did you mean 'two-step'?"),
        ('methods = ["plain+vot"]' + MODEL, "Did you mean 'vote'?"),
        ('pools = ["leters"]' + MODEL, "Did you mean 'letters'?"),
        ('models = ["opnai/x"]', "Did you mean 'openai'?"),
        ('models = ["sim/primcy"]', "Did you mean 'primacy'?"),
        (MODEL + "lable = 'x'", "Did you mean 'label'?"),
        (MODEL + "trials = 5", "Move it above [[models]]"),
        ("lengths = [27]" + MODEL, "above the 26 items"),
        ("lengths = [5, 5]" + MODEL, "there twice"),
        ("lengths = [2]" + MODEL, "Cannot select 3 from a list of 2"),
        ("temperatures = [-1]" + MODEL, '"default"'),
        ("temperatures = [nan]" + MODEL, "not a temperature"),
        ('temperatures = [1.5]\nmodels = ["anthropic/x"]', "from 0 to 1"),
        ('models = ["openai/x"]', "OPENAI_API_KEY is not set"),
        ('models = ["hf/x"]', 'pip install ".[local]"'),
        ("trials = 0" + MODEL, "greater than 0"),
        ("trials = true" + MODEL, "valid integer"),
        ("trials = 1_000_000_000_000" + MODEL, "at most 20,000 and 2,000,000"),
        ('name = "../x"' + MODEL, "no slash"),
        ("trials = 5", "[[models]]"),
        ("trials = ", "not valid TOML"),
        (MODEL + 'api_key_env = "sk-secret-123"', "not the key itself"),
        (MODEL + 'base_url = "http://me:sk-secret-123@127.0.0.1/"', "credentials"),
        (MODEL + "params = { temperature = 1 }", "sets 'temperature' itself"),
    ],
)
def test_bad_input_gives_one_message_and_exit_2(tmp_path, capsys, monkeypatch, text, message):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    monkeypatch.setattr("listbias.harness.running.session.find_spec", lambda name: None)
    Path("e.toml").write_text(text)
    assert main(["run", "e.toml"]) == 2
    said = capsys.readouterr().err
    assert message in said and said.count("\n") == 1 and "secret" not in said
    assert not Path("results").exists()


def test_a_file_with_a_bom_and_crlf_just_works(tmp_path):
    (file := tmp_path / "e.toml").write_bytes(
        b'\xef\xbb\xbftrials\xc2\xa0= "2"\r\nmodels = ["sim/fair"]\r\n'
    )
    assert listbias.plan(file).trials == 4


def test_init_leaves_an_existing_file_alone(tmp_path):
    (file := tmp_path / "e.toml").write_text("mine")
    with pytest.raises(InputError, match="exists"):
        listbias.init(file)
    assert file.read_text() == "mine"


def test_the_paper_preset_is_the_papers_grid():
    plan = listbias.plan("paper")
    assert (plan.cells, plan.trials, plan.calls) == (160, 160_000, 240_000)
    assert plan.detectable == pytest.approx(2.8 * (2 * 0.25 / 1000) ** 0.5, rel=0.01)
    assert listbias.plan("paper", batch=True).cost == pytest.approx(plan.cost / 2) and plan.cost > 5
