"""A `Selector` in a program that exits, forks or drops it. Each program is a process of its own."""

import os
import subprocess
import sys
from textwrap import dedent

import pytest

START = """
import asyncio, gc, os, signal, sys, threading, time
import listbias

ITEMS = ["a", "b", "c"]
first = lambda items: items[0]
model = first if sys.argv[1] == "function" else sys.argv[1]
options = {"model": model, "remedy": None}
if sys.argv[2:]:
    options |= {"base_url": sys.argv[2], "temperature": 0}

def decide(selector):
    return selector.select(ITEMS).picks + asyncio.run(selector.aselect(ITEMS)).picks

def in_child(work):
    if not (child := os.fork()):
        signal.alarm(60)
        print(*work())
        sys.exit()
    assert os.waitpid(child, 0)[1] == 0
"""
forks = pytest.mark.skipif(not hasattr(os, "fork"), reason="this system has no fork")


def output(program, *arguments):
    """The words that a program prints. It must exit by itself, and with no complaint."""
    quiet = "-Wignore::DeprecationWarning"  # of a fork in a process that has threads
    command = [sys.executable, "-u", quiet, "-c", START + dedent(program), *arguments]
    done = subprocess.run(command, capture_output=True, text=True, timeout=240, check=False)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.split()


@pytest.fixture(params=["function", "simulated", "endpoint"])
def model(request, endpoint):
    """The arguments for a model that picks the first item."""
    if request.param == "endpoint":
        return "openai/m", f"{endpoint().url}/v1"
    return ("function" if request.param == "function" else "sim/first",)


def test_python_exits_with_a_selector_open(model):
    program = """
    unused, selector = listbias.Selector(**options), listbias.Selector(**options)
    print(*decide(selector))
    """
    assert output(program, *model) == ["a", "a"]


def test_python_exits_while_a_call_that_missed_its_deadline_hangs():
    program = """
    def hang(items):
        threading.Event().wait()

    async def hang_in_a_thread(items):
        await asyncio.to_thread(hang, items)

    for function in hang, hang_in_a_thread:
        try:
            listbias.select(ITEMS, model=function, deadline=0.5)
        except listbias.NoAnswer:
            print("late")
    """
    assert output(program, "function") == ["late", "late"]


@forks
def test_a_selector_works_on_both_sides_of_a_fork(model):
    program = """
    def close_after():
        with selector:
            return decide(selector)

    def drop_after():
        picks = decide(globals().pop("selector"))
        gc.collect()
        return picks

    selector = listbias.Selector(**options, deadline=60)
    in_child(lambda: decide(selector))  # before its first use
    for work in lambda: decide(selector), close_after, drop_after:
        print(*decide(selector))
        in_child(work)
    print(*decide(selector))
    """
    assert output(program, *model) == ["a"] * 16


@forks
def test_a_forked_child_keeps_the_prior_and_waits_for_no_round_of_its_parent():
    program = """
    def agent(items, prompt):
        if prompt == "hang":
            started.wait()
            threading.Event().wait()
        return "c"

    selector = listbias.Selector(model=agent, remedy="reorder")
    for _ in range(5):  # 15 of the pilot's 60 answers; the parent's threads then take on the rest
        selector.select(ITEMS)
    started = threading.Barrier(45 + 1)
    for _ in range(15):
        hang = {"items": ITEMS, "prompt": "hang"}
        threading.Thread(target=selector.select, kwargs=hang, daemon=True).start()
    started.wait()
    in_child(lambda: [sum(selector.select(ITEMS).calls for _ in range(20))])
    """
    assert output(program, "function") == [str(45 + 20)]


@pytest.mark.parametrize("end", ["selector.close()", "del selector"])
def test_a_selector_that_is_closed_or_dropped_frees_its_threads(model, end):
    program = f"""
    from listbias.harness.running import threads

    threads._IDLE_SECONDS = 3600
    kept = []
    for _ in range(5):
        selector = listbias.Selector(**options)
        decide(selector)
        {end}
        kept.append(globals().get("selector"))
    while threading.active_count() > 1:
        gc.collect()
        time.sleep(0.05)
    print(threading.active_count())
    """
    assert output(program, *model) == ["1"]


@forks
def test_a_local_model_survives_a_fork_and_an_exit_in_mid_decision(tmp_path):
    program = """
    selector = listbias.Selector(model=model, remedy="average")
    print(*decide(selector))
    in_child(lambda: decide(selector))

    def keep_deciding():
        for count in range(10**6):
            selector.select([f"item {count}", "other"])
            decided.set()

    decided = threading.Event()
    threading.Thread(target=keep_deciding, daemon=True).start()
    decided.wait()
    """
    first, *others = output(program, pytest.importorskip("tiny_models").saved(tmp_path))
    assert others == [first] * 3
