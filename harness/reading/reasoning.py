"""Find the part of a reply that is addressed to the user."""

import re

_TAG = r"(?:\w{1,12}[:_])?(?:think|thought|reasoning|reflect|scratch|analysis|monologue)\w{0,10}"
_OPENS = re.compile(
    rf"<\|?{_TAG}(?: [^<>]{{0,80}})?\|?>|(?-i:\[THINK(?:ING)?\])|◁think▷"
    r"|<\|channel\|?>(?:analysis|thought)|\A\s*(?-i:analysis(?=[A-Z]))"
    r"|\A\s*(?-i:Thinking\.\.\.\n(?=(?s:.*)\.\.\.done thinking)|Here is my thought process:)",
    re.I,
)
_CLOSES = re.compile(
    rf"<\|?/{_TAG}\|?>|<\|end_(?:of_)?{_TAG}\|>|\[/{_TAG}\]|◁/think▷|<channel\|>"
    r"|<\|channel\|>final\s?(?:<\|constrain\|>\w+)?<\|message\|>|assistantfinal"
    r"|\.\.\.done thinking\.|(?-i:Here is my response:)"
    r"|</summary>(?:(?<=ing</summary>)|(?<=process</summary>))[^<]*</details>",
    re.I,
)
_THINK = re.compile("</?think>")
_ENDS = re.compile(r"<\|(?:return|end|im_end|eot_id|endoftext)\|>|<end_of_turn>|</s>")


def answer_span(reply: str) -> tuple[int, int]:
    """The start and end of the text after the last reasoning block, which may lack either tag."""
    closings = list(_CLOSES.finditer(reply))
    start = closings[-1].end() if closings else 0
    opening = _OPENS.search(reply, start)
    end = opening.start() if opening else len(reply)
    if closings and not opening and not reply[start:].strip():
        # The block came last, as in <answer>B</answer><reasoning>...</reasoning>. Under <think>,
        # what stands before it is never the answer.
        first = _OPENS.search(reply)
        if first and first.start() < start and not _THINK.search(reply):
            return 0, first.start()
    return start, end


def answer_text(reply: str) -> tuple[int, str]:
    """The offset and the text to be read: without reasoning, or a leaked end-of-turn token."""
    start, end = answer_span(reply)
    if leaked := _ENDS.search(reply, start, end):
        end = leaked.start()
    return start, reply[start:end]
