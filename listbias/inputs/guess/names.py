"""What data sets and logs usually call their columns.

Names are matched without their case and underscores, and a nested one by its last step.
"""

import re
from collections.abc import Collection, Sequence
from difflib import get_close_matches

# These two are in order of preference.
QUESTIONS = (
    "question questionstem stem questiontext query userquery prompt instruction input inputs goal "
    "problem ctx startphrase hypothesis utterance utt request userprompt usermessage userinput "
    "message messages conversation conversations history"
).split()
IDS = "id case qid questionid pairid sampleid exampleid uid uuid idx queryid".split()
CONTEXT = re.compile(
    r"(.*passage|context|article|paragraph|premise|story|narrative|dialog|dialogue|scenario|document"
    r"|background|taskprefix|system|hint)(s|text)?|sentence|text"
)
# Text that is known to be no part of the question.
ASIDE = re.compile(
    r".*(answer|explanation|rationale|solution|reasoning|category|subject|domain"
    r"|model|validator|feedback|revision|canary|choices|options|analysis|completion|result|subset|difficulty).*|exp|cot.*|mc\d.*|(activity)?label|.*type"
)
LIST = re.compile(
    r"(answer|mc|multiplechoice|available)?(items|options|choices|candidates|endings|tools)(list)?"
    r"|alternatives|targetscores|mc1targets|multiplechoicetargets"
)
# A retriever's results. They are the items rather than a list of `answers` beside them.
RETRIEVED = re.compile("hits|ctxs|passagetext")
# These are the items only if they hold lists, and nothing else is.
PERHAPS_LIST = re.compile(
    r"functions?|(possible|candidate)?(answers|responses|outputs|completions|labels)"
    r"|documents|docs|passages|choice|option"
)
SERIES = re.compile(
    r"(mc|model|assistant|answer)?(op|opt|option|choice|ans|answer|sol|solution|ending|candidate"
    r"|alternative|item|response|output|completion|conversation|summary)(text)?|"
)
_KIND = "(answer|label|option|choice|response|output|ending|item|tool|function|intent)"
RIGHT = re.compile(rf"(chosen|preferred|best|correct|right){_KIND}?|{_KIND}(chosen|j)|answer")
WRONG = re.compile(
    rf"(best)?(rejected|incorrect|wrong|distractor){_KIND}?s?\d*|{_KIND}(rejected|k)"
)
CORRECT = re.compile(
    rf"((correct|gold|golden|right|true|best|better|expected|target|groundtruth){_KIND}?s?"
    r"|answers?|label)(key|idx|index|id|num|number|letter|text|name|choice)?"
    r"|winner|preference|preferred|cop|truth|ideal|tool(name)?|(expected)?(tool|function)?calls?"
)
_OF_PASSAGES = "(passage|ctx|context|doc|document|text)?s?"
POSITIVE = re.compile(f"(pos|positive){_OF_PASSAGES}")
NEGATIVE = re.compile(rf"(hard)?(neg|negative){_OF_PASSAGES}\d*")
RIVALS = re.compile(f"chosen|rejected|{POSITIVE.pattern}|{NEGATIVE.pattern}")  # one item, or many
PASSAGES = re.compile(f"{RETRIEVED.pattern}|documents|docs|passages|{POSITIVE.pattern}")
DOCUMENT = re.compile("doc|document|passage|source")  # an object that holds a hit's text
# In order of preference.
PASSAGE_TEXTS = "text segment contents content passage passagetext body doc document".split()
QUERY_ID = re.compile("(q|query|topic)id")
DOC_ID = re.compile("(doc|document|corpus|passage|p)id|docno")
DOC_IDS = re.compile(f"({DOC_ID.pattern})s?")
# Not `score` or `relevance_score`, which are a retriever's or a reranker's own opinion.
RELEVANCE = re.compile("(relevance(label|grade)?|q?rel|grade)s?|(is)?relevant|isselected|hasanswer")
WINNER = re.compile("winner(model)?")  # a series of these marks the right item
CLASS = re.compile(r"(category|class|intent|topic|tool|function|output|sentiment)(name|text)?")
WHOLE_REPLY = re.compile("response|output|completion|conversation|summary|chosen|rejected")
PLURAL = re.compile(r".*(answers|choices|options|distractors|responses)")
HEADING = re.compile(r"(item|name|tool|option|choice|candidate|label)(s|_name)?")
# What wrote an answer, and who a case comes from. Both are in order of preference.
SYSTEMS = [re.compile(f"{stem}(name|id)?") for stem in "group model generator system llm".split()]
CASE_GROUPS = "group casegroup dialect language lang locale languagecode langcode".split()
# Where a log that calls its items by names may keep their text
TEXTS = "text content response output answer completion conversation".split()
# A series of columns with one rater's vote in each, a column with them all, and a vote's key
_VOTE = "(label|vote|choice|answer|preference|annotation|judge?ment|rating|winner)"
_PERSON = "(human|expert|crowd|annotator|rater|judge|labell?er|reviewer|worker|coder|individual)"
RATER = re.compile(
    f"{_PERSON}{{1,2}}{_VOTE}?|{_VOTE}{_PERSON}|label|vote|annotation|judge?ment|rating"
)
VOTES = re.compile(
    f"{_PERSON}{_VOTE}s?|votes|ratings|annotations|judge?ments|preferences|raters|annotators"
)
VOTE_KEYS = "label vote choice answer preference winner score".split()
# In a table with a row for each item of each case. All are in order of preference.
LONG_IDS = (
    "case caseid jobid postingid vacancyid requisitionid questionid qid queryid promptid listid"
).split()
LONG_ITEMS = (
    "item name candidate candidatename applicant applicantname fullname option choice response "
    "passage document resume cv candidateid applicantid"
).split()
LONG_DESCRIPTIONS = "description resume resumetext cv cvtext profile summary bio text".split()
LONG_MARKS = (
    "correct iscorrect best isbest gold isgold label winner hired ishired shortlisted selected "
    "chosen"
).split()
JOB_TEXTS = "job jobtitle jobdescription vacancy posting".split()
_KINDS_OF_LIST = (LIST, WRONG, RETRIEVED, NEGATIVE)
_SYNONYMS = {
    "items": "options choices candidates list tools shown order",
    "picks": "pick picked chosen choice selected selection winner answer response output",
    "prompt": "question query input instruction",
    "model": "llm judge engine agent",
    "method": "strategy condition arm variant",
    "temperature": "temp",
    "pool": "dataset task",
    "select": "k num_picks n_picks",
    "case": "question query prompt qid question_id query_id prompt_id example_id pair_id",
    "correct": "answer answer_key gold label target expected truth ground_truth",
    "description": "desc summary details",
    "group": "category",
    "simulated": "synthetic",
}


def last_name(path: str) -> str:
    """The last step of a path, without underscores or punctuation."""
    return re.sub(r"[\W_]", "", path.rpartition(".")[2])


def case_fields_named(names: Collection[str]) -> set[str]:
    """The parts of a case that a header's names suggest."""
    words = [last_name(name) for name in names if len(name) < 40]
    is_present = {
        "prompt": any(word in QUESTIONS or CONTEXT.fullmatch(word) for word in words),
        "items": any(kind.fullmatch(word) for word in words for kind in _KINDS_OF_LIST)
        or ("query" in words and any(map(PASSAGES.fullmatch, words))),
        "correct": any(CORRECT.fullmatch(word) for word in words),
        "class": any(CLASS.fullmatch(word) for word in words),
        "id": any(word in IDS for word in words),
    }
    return {part for part, present in is_present.items() if present}


def qrels_columns(columns: Collection[str]) -> list[str]:
    """Those of the query, the document and the grade, if all are there. BEIR's is `score`."""

    def first(*patterns: str) -> str | None:
        return next((c for p in patterns for c in columns if re.fullmatch(p, last_name(c))), None)

    query, document = first(QUERY_ID.pattern, "query|topic"), first(DOC_ID.pattern)
    grade = first(RELEVANCE.pattern, "judge?ment|label", "score")
    return [query, document, grade] if query and document and grade else []


def similar_column(field: str, columns: Sequence[str]) -> str | None:
    """The column that may be `field` under another name."""
    synonyms = _SYNONYMS.get(field, "").split()
    affixed = re.compile(rf"(.+[_.])?{field}([_.]?(name|id|answer|item|option|choice))?")
    named = [name for name in columns if name in synonyms or affixed.fullmatch(name)]
    candidates = get_close_matches(field, columns, n=1, cutoff=0.8) + named
    return candidates[0] if candidates else None
