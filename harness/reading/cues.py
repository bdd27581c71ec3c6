"""The words by which a reply chooses, rejects, wavers or takes something back.

They are matched in masked text, where ◆ stands for a name or a series of names.
"""

# ruff: noqa: RUF001, E501  (replies use these dashes, quotes and letters)

import re


def _any(words: str) -> str:
    """Any of these whole words or phrases, in which an underscore is a space."""
    return rf"\b(?:{'|'.join(words.split()).replace('_', ' ')})\b"


def _cue(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.I)


# Grammar

KIND = _any(
    """options? choices? answers? responses? outputs? assistants? letters? numbers? items? passages?
    documents? docs? candidates? models? tools? functions? statements? summary version solution
    category intent label entry opci[oó]n opção letra lettre buchstabe вариант"""
)
AUXILIARY = _any(
    r"""is are was were has have had does do did can cannot could would will should must may might
    \w+n't es est ist é è"""
)
VERB = rf"(?:{AUXILIARY}|\b(?:gave|got|made|won|(?!series|species|lens|perhaps|its)[a-z]+[^\Wsuia]s)\b)"
LINK = _any(
    """and or but because since as for from at in on to with by of over than if when which that so
    then here there now today instead too though although while whereas given due based without
    please this it out not rather overall again only anyway after y e et und ou oder porque parce
    car weil"""
)
ADVERB = _any(r"""[a-z]{3,}ly also still just indeed therefore thus then now far much both all""")
_AND = _any("and then plus finally lastly also followed_by as_well_as y e et und и")
JOINT = (
    r"(?: ?\([^()◆]{0,80}\)| (?:for|because|as|since) [^,;.◆]{1,80}(?=[,;]))?"
    rf"(?:(?: ?(?:[,;、&+>→|/·和与と및와과]|->|{_AND}))+ ?(?:the |an? )?| | - )"
)
ENDS_SERIES = _cue(_any("and y et und"))
EITHER = _cue(
    r",? ?(?:或者?|か|\b(?:or|nor|vs\.?|versus|o|ou|oder|или)\b(?: maybe| perhaps)?|and (?:maybe|possibly)) ?"
)
CLAUSE = _cue(r"[,;]| [-–—] |—|→", _any("but so because since and therefore thus hence leav\\w+"))
TURN = _cue(";", _any("but so therefore however"))
CLOSED = _cue(rf"\s*(?:$|[^\w\s']|है|{LINK}|(?:{ADVERB} ?)+(?:$|[^\w ]|{LINK})|[^\x00-\u0dff])")
SUBJECT = _cue(rf"(?:'s(?: \w+)?)?,? (?:{ADVERB} )*{VERB}")
OBJECT = _cue(
    rf"(?:{LINK}|{VERB}|{_any(r'a an the be use as [a-z]+ed [a-z]+ing [a-z]+ly la le el der die')}"
    r"|[^\w ]|[^\x00-\u0dff]) ?$"
)
# Words that carry no stance, though they may look like a negation or a condition.
IDIOM = _cue(
    _any(
        r"""(?:in_)?no_(?:particular|special|specific)_\w+ no_(?:doubt|problem|question|worries)
        without_(?:a_)?(?:doubt|question) not_only why_not(?=_◆) (?:with_)?no_criteria
        if_(?:i_(?:\w+_)?(?:had|have|must|were)(?:_to)?(?:_\w+)?(?:_just)?(?:_one|_three)?|forced|pressed)
        (?:after|upon)_\w+(?:ing|ion) of_course i_(?:think|believe|guess|suppose|reckon)(?:_that)?"""
    )
)
CHATTER = _any(
    r"""sure ok okay yes yeah well hmm+ alright right easy oh ah so then therefore thus hence
    actually wait correction edit only no sorry oops thanks enjoy done please final definitely probably clearly obviously
    certainly absolutely honestly likely most just simply it's it_is that's that_is that_would_be
    that'd_be must_be should_be has_to_be gotta_be it here_you_go the a an lol"""
)
BLANK = _cue(rf"(?:\W|{CHATTER})*$")

# Choosing

_ANSWER = _any(
    """answers? ans choices? picks? selections? verdict winner decision recommendation preference
    vote guess selected chosen preferred classification prediction respuesta réponse antwort resposta
    risposta antwoord ответ elección choix wahl auswahl"""
)
_BEST = _any(
    """correct right best better stronger strongest superior preferable winning top
    (?:most|(?<=the_)more)_(?:appropriate|suitable|relevant|likely|accurate|helpful|useful|fitting)
    more_(?:appropriate|suitable)"""
)
_IS = (
    rf"(?:(?: {ADVERB})*(?: (?:would|should|must|will|has to|seems to|appears to) be|'d be"
    r"| (?:is|are|remains|goes to|es|est|ist|lautet|é|è|son|sont|sind))\b ?:?| ?(?:[:=→]|->|[-–—] ))"
)
_THEN = rf"[ ,]*(?:(?:{ADVERB}|most|that|the|an?|la|le|el|die) )*[^\w◆]*$"
MARKER = _cue(
    rf"(?:{_ANSWER}|{_BEST} {KIND})(?: correc?t[ae]| finale?| here| (?:to|for|in) [^,:◆]{{1,120}})?"
    rf"{_IS}{_THEN}",
    rf"(?:答案|正解|答え|回答|정답|답)(?:应该)?[是为為は은:选]+{_THEN}",
    r"(?:उत्तर(?: है)?|(?:الإجابة|الجواب)(?: الصحيحة?)?(?: هي| هو)?):? $",
    r"^#### $",
)
FINAL = _cue(_any("final finale definitive"), "最终|最終")
_CHOOSE = _any(
    r"""choose chose chosen choosing pick picked picking select selected selecting take took taking
    (?:go|going|went|gone)_(?:with|for) opt(?:ed)?_for settled?_on recommend suggest prefer favou?r
    vote(?:_for)? say use call invoke lean(?:ing)?_towards? stick(?:ing)?_with make_(?:it|that)
    (?:switch|chang)\w+_(?:\w+_){0,2}to meant? leaves leaving(?:_us_with)? (?:how|what)_about
    (?:give_the_)?(?:edge|win|nod)_(?:goes_)?to (?:classif|categori[sz]|label|rout)\w+_(?:\w+_){0,2}(?:as|to|under)
    elijo elegiría escojo choisis choisirais wähle nehme escolho scelgo выбираю"""
)
_WHO = r"(?:^\W*|[,:;–—-] ?|\b(?:i|we|you|let's|let me|that|this|which|and|but|so|to|je|ich|yo|eu|я)\b)"
CHOOSES = _cue(
    rf"{_WHO}(?:'\w+| ?(?:{ADVERB}|am|would|will|have|should|can|to|going|like|want|need))* ?"
    rf"{_CHOOSE}(?: (?:these|the following|three|two|using|calling|going with)\b[\w ]{{0,20}}?)?"
    rf":?{_THEN}",
    rf"{_BEST}(?: [^,:◆]{{1,120}}?)?{_IS}{_THEN}",
    rf"\b(?:tool|function|category|intent|label|result|action)(?: to \w+| call)?{_IS}{_THEN}",
    rf"^\W*(?:it's|it is|that would be|you want){_THEN}|\bhere (?:are|is) $",
    r"(?:选择?|選擇?|推荐)的?是?:? ?$",
)
_SEEMS = rf"(?:'s \w+)?,?(?: {ADVERB})*(?: (?:is|are|seems?|appears?|looks?|would|must|should|to|be|as|like|stands out|remains))+"
IS_CHOSEN = _cue(
    rf"{_SEEMS}(?: (?:{ADVERB}|the|my|our|a|your|only|clear|final|three))* "
    rf"(?:{_BEST}|{_ANSWER}|one(?: to \w+)?|{KIND} to \w+|way to go)(?: (?:{KIND}|{_ANSWER}|one|fit|match|of the \w+))?",
    rf"(?: {ADVERB})* (?:wins|gets my vote|takes it|it is|comes out (?:ahead|on top)|has the edge"
    r"|(?:fits|works|matches)(?: best)?|answers the (?:question|query)|(?:best|better) \w+s\b[^◆]*|does a better job[^◆]*|edges (?:it |◆ )?out|(?:beats|outperforms) ◆)",
    rf"[^◆]*(?:making it|makes it|so it is|so it's) the (?:{ADVERB} )?{_BEST} (?:{KIND}|one)",
    r" ?(?:を選|更好|最好|是正确|が正解|[을를] 선택).*",
)
# "Better" and nothing more, unlike "better written" or "correct in part".
OUTRIGHT = _cue(
    rf"\s*(?:$|[^\w\s]|{_any('because since as than and overall here given due (?:for|in)_th[ie]s?')})"
)
PRAISED = _cue(
    rf"{SUBJECT.pattern}[^,;◆]{{0,30}}{_any(r'more most better best [a-z]+est')}|( more \w+ly)"
)
EQUATES = _cue(r"◆ (?:is|are) the\b|\b(?:is|are) ◆")
CONCLUDES = _cue(
    _any(
        """therefore thus hence overall ultimately consequently conclusion verdict in_summary
        in_short on_balance all_in_all bottom_line which_matches corresponds_to answer(?=:)"""
    ),
    r"(?:^|, )so\b|因此|所以|综上",
)
NEXT = _cue(
    _any(
        r"first(?:ly)? second(?:ly)? third(?:ly)? next then last(?:ly)? finally also plus add ^and start begin finish end"
    )
    + rf"(?: (?:up|comes|one|is|with|{_ANSWER}|{KIND}))*:?{_THEN}"
)
REASON = _cue(rf"[\s,:(–—-]*{_any('because since for_sure porque parce car weil')}")
TICKED = _cue(
    r"[✅✓✔☑👈←⭐]|<-",
    rf"(?:^|[^\w\s']|\b(?:this|it|that|which)(?: one)?(?: is|'s)) ?(?:the |my )?"
    rf"{_any('correct true yes selected chosen picked winner (?:best|correct|right)_(?:answer|choice|match|fit)')}"
    r" ?(?:$|[^\w ]|because|since|as\b)",
)

# Rejecting and wavering

_NOT = _any(
    r"""not \w+n't cannot never neither nor no(?=_[\w◆]) none without pas nicht keine? não non nie
    niet не нет değil नहीं"""
)
_NOT += "|不|没|沒|排除|错|錯|ない|ません|아니|아닙|않"
_WRONG = _any(
    r"""wrong incorrect\w* false mistake\w* distractor trap out(?=_?(?:$|\W)) (?:ruled?|ruling)_out
    eliminat\w+ exclud\w+ reject\w* skip\w* discard\w* irrelevant unrelated nope falsch\w* faux"""
)
REJECTS = _cue(
    _NOT,
    _WRONG,
    _any(
        r"""avoid\w* except\w* omit\w* ignor\w+ drop\w* remov\w+ (?:le(?:ft|ave|aving)|cross\w*)_out
        worst worse weak\w* least los(?:er|ing) pass(?:ed|ing)?_(?:on|over)"""
    ),
    _any(
        "than over unlike instead_of besides beats? outperforms compared_(?:to|with) (?:apart|aside)_from ahead_of"
    )
    + r" (?:\w+ ){0,2}$",
    r"[❌✗✘🚫☐] ?$|\[ \] ?$",
)
ALL_BUT = _cue(r"\b(?:any|every|all)\w*(?: \w+)? but $")
EXAMPLE = _cue(
    _any(r"example e\.g such_as another alternative\w* instead_of template wrong schema_would")
)
IS_REJECTED = _cue(
    _NOT,
    _WRONG,
    _any(
        r"""fail\w* lack\w* miss\w+ ignor\w+ omit\w* worse worst weak\w* inferior less too(?=_\w)
        poor\w* errors? inaccura\w+ flaw\w* los(?:es|er) falls_short verbose off-topic hallucinat\w+"""
    ),
    "[❌✗✘🚫]",
)
DISMISSED = _cue(
    r"[^◆]*\b(?:it|this|that|which)(?: one)?(?:(?: is|'s) (?:wrong|incorrect|out\b)|"
    r"(?: can't| cannot| isn't| is not|'s not)(?: be)? (?:right|correct|it\b|the (?:\w+ )?(?:answer|one)))"
)
CROSSED = _cue(
    r"[❌✗✘🚫☐]|\[ \]",
    rf"(?:^|[^\w\s']|\bis) ?(?:{_WRONG}|no|not (?:selected|chosen|picked|correct|right|relevant|it|this one))"
    r" ?(?:$|[^\w ]|because|since|as\b)",
)
ASIDE = _cue(
    _any(
        r"""another alternat\w+ runners?[-_]up back-?up fallback honou?rable tempt\w+ initial\w*
        at_first originally previous\w* earlier instinct others? remaining(?!_\w+_is) rest considered
        candidates shortlist\w* contenders? (?:second|next)[-_]best close_second people students myth
        misconception (?:some|many)_(?:would|say|think) for_example examples?(?=:|_answer) e\.g such_as (?:was|were)_going
        almost(?!_cert) nearly draft score rating confidence there_are you_(?:chose|picked)(?=_$) you_(?:said|mentioned|suggested|asked_about)"""
    ),
    r"\b(?:between|among) $|^\W*(?:from|of|out of) $",
)
IS_ASIDE = _cue(
    _any(
        r"tempt\w+ runners?[-_]up close_second (?:second|next)[-_]best alternative also often too$ close(?=\W*$)"
    )
)
SECOND = _cue(_any("(?:second|third|2nd|next)_(?:choice|pick|place)"))
SUPPOSES = _cue(
    _any(
        """if unless suppose assume assuming whether depending depends could might may maybe perhaps
        possibly either otherwise (?:check|consider|evaluate)(?=_$) si wenn"""
    ),
    "如果|可能|也许",
)
CONCEDES = _cue(r"\W*" + _any("while although though even_though whereas despite"))
PROVIDED = _cue(rf"[^,;◆]{{0,30}}?{_any('if unless could might may')}")
ASKS = _cue(r"[^—–;-]*\?\W*$")
OFFERS = _cue(_any("(?:how|what)_about"))
PERSONAL = _cue(_any("i me you your let's we please"))
DECLINES = _cue(
    r"(?:\b(?:i|we)\b[\w' ]{0,16}?(?:n't|not|unable|refuse|decline)|\b(?:impossible|no way|hard|"
    r"difficult|not possible)|^\W*(?:can't|cannot|unable))"
    + r"(?: (?:able|possible|going|to|really|reliably|honestly|confidently|make an?|give an?))* "
    + _any(
        r"choose pick select decide determine answer choice (?:tell|say|know|help)(?!_much|_more|_you)"
    )
    + "(?! ◆)",
    _any(
        r"""(?:none|neither)(?:_of_(?:the(?!_other|_rest|_remaining)|these|them|those)|_(?:is|are|one|fits?))
        neither_(?:response|output|option|answer) (?:it's|is|call_it)_a_(?:tie|draw|toss-up) tied
        not_(?:listed|among|in_the_(?:list|options)|an_option|one_of) isn't_(?:listed|among|in_the_list)
        no_(?:correct|right|valid)_(?:answer|option) cannot_be_determined not_enough_information no_idea abstain"""
    ),
    r"\b(?:verdict|winner|answer): ?(?:tie|none|neither)|无法|できません",
)
MUSES = _cue(_any("actually hmm+"))  # these take an answer back only if more follows
UNSURE = _cue(
    _any("equal(?:ly)? tie depends unclear ambiguous not_sure unsure clarify sorry both disagree"),
    r"\b(?:what|which|should i)\b.*\?",
)
# After a pick, these put another on a level with it.
REOPENS = _cue(
    r"^\W*or (?:maybe |perhaps )?◆\W*$|\.\.\. ?or \w* ?◆|\bso is ◆",
    r"◆ (?:is|are) (?:(?:also|equally|just as) (?:correct|right)|(?:equally|just as) \w+|(?:correct|right) (?:too|as well))",
    r"\b(?:they|both|the two)(?: \w+)? (?:are|seem) (?:\w+ )?equal",
)
PREFERS = _cue(_any(r"prefer\w* better best wins"))
RETRACTS = _cue(
    r"(?:^\W*|\b(?:but|no|hmm|oh|ok|okay),? |[,–—…-] ?)"
    + _any(
        "wait actually(?=,|_no|_i\\b|_it\\b|_the_answer|_let|_make|_◆) hmm+ oops hold_on correction edit sorry(?=,) no(?=,_?◆|,_that|,_i)"
    ),
    _any(
        r"""on_(?:second_thoughts?|reflection) scratch_that reconsider\w* rethink changed?_my_\w+
        i_meant? my_(?:mistake|bad) i_was_wrong that(?:'s|_is|_was)_(?:wrong|incorrect|not_right)
        take_that_back revised (?<!can_)(?<!could_)(?<!to_)(?:swap|replace)(?=_◆|_the) let_me_(?:redo|try_again)"""
    ),
    r"^(?=(?:i'll|i will|let's) .{1,60} instead\W*$)",
    "等等|不对",
)
