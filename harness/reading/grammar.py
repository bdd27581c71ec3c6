"""Patterns for basic grammar, matched in masked text, where ◆ is a series of names."""

import re


def words(choices: str) -> str:
    """Any of these whole words or phrases, in which an underscore is a space."""
    return rf"\b(?:{'|'.join(choices.split()).replace('_', ' ')})\b"


def cue(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.I)


def terms(choices: str, *patterns: str) -> re.Pattern[str]:
    """A cue made of these words, and of any further patterns."""
    return cue(words(choices), *patterns)


DASH = "[-\u2013—]"
# What an item may be called: "option B".
KIND = words(
    """options? choices? answers? responses? outputs? assistants? letters? numbers? items? passages?
    documents? docs? candidates? models? tools? functions? statements? summary version solution
    category intent label entry opci[oó]n opção letra lettre buchstabe вариант"""
)
AUXILIARY = words(
    r"""is are was were has have had does do did can cannot could would will should must may might
    \w+n't es est ist é è"""
)
_THIRD_PERSON = r"(?!series|species|lens|perhaps|its)[a-z]+[^\Wsuia]s"
VERB = f"(?:{AUXILIARY}|{words(f'gave got made won {_THIRD_PERSON}')})"
# Words that cannot continue a name, as "pie" continues "apple".
LINK = words(
    """and or but because since as for from at in on to with by of over than if when which that so
    then here there now today instead too though although while whereas given due based without
    through into via during please this it out not rather overall again only anyway after y e et und
    ou oder porque parce car weil"""
)
ADVERB = words("[a-z]{3,}ly also still just indeed therefore thus then now far much both all")
ARTICLE = words("the an? la le el der die")

_AND = words("and then plus finally lastly also followed_by as_well_as y e et und и")
JOINT = cue(
    r"(?: ?\([^()◆]{0,80}\)| (?:for|because|as|since) [^,;.◆]{1,80}(?=[,;]))?"
    rf"(?:(?: ?(?:[,;،、&+>→|/·和与と및와과]|->|{_AND}))+ ?(?:{ARTICLE} )?| ?| - )"
)
LAST_JOINT = terms("and y et und")
_OR = words("or nor vs versus o ou oder или and(?=_maybe|_possibly)")
EITHER = cue(rf",? ?(?:或者?|か|{_OR}\.?(?: maybe| perhaps| possibly)?) ?")

SENTENCE = re.compile(r"(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.)(?<!\bvs\.) (?!is\b)|(?<=[。।])")
CLAUSE = cue(rf"[,;—→]| {DASH} ", words(r"but so because since and therefore thus hence leav\w+"))
TURN = cue(";", words("but (?<!if_)so therefore however"))  # where a condition stops applying

# What follows a name: the end of its phrase, a remark set off from it, or its verb.
_OTHER_SCRIPT = "[^\x00-\u08ff]"
CLOSED = cue(rf"\s*(?:(?:{ADVERB} ?)*(?:$|[^\w\s']|{LINK})|{_OTHER_SCRIPT})")
REMARK = cue(r" ?[^\w\s']")
SUBJECT = cue(rf"(?:'s(?: \w+)?)?,? (?:{ADVERB} )*(?:{VERB}|[a-z]{{2,}}ed\b)")
SINGULAR = cue(rf" (?:{ADVERB} )*(?!are|were|have){VERB}")

# Words that carry no stance, though they look like a negation or a condition.
IDIOM = words(
    r"""(?:in_)?no_(?:particular|special|specific)_\w+ no_(?:doubt|problem|question|worries)
    without_(?:a_)?(?:doubt|question) not_only why_not(?=_◆) (?:with_)?no_criteria of_course
    if_i_(?:\w+_)?(?:had|have|must|were)(?:_to)?(?:_\w+)?(?:_just)?(?:_one|_three)?
    if_(?:forced|pressed) i_(?:think|believe|guess|suppose|reckon)(?:_that)?
    i(?:'m|_am)_(?:\w+ly_|pretty_|quite_)?(?:sure|confident|certain)(?:_that)? hands_down"""
)
_CHATTER = words(
    """sure ok okay yes yeah well hmm+ alright right easy oh ah so then therefore thus hence lol
    actually wait correction edit only no sorry oops thanks enjoy done please final definitely
    probably clearly obviously certainly absolutely honestly likely most just simply it's it_is it
    that's that_is (?:that_would|that'd|must|should|has_to|gotta)_be here_you_go the an? です"""
)
BLANK = cue(rf"(?:[^\w◆]|{_CHATTER})*$")
# An unlisted item, by which a series goes on: "mango and papaya".
UNLISTED = cue(
    rf"(?:,|,? and) (?!{LINK}|{ADVERB}|{_CHATTER})\w+(?: \w+){{0,2}}(?:\W*$|(?:,|,? and) ◆)"
)
