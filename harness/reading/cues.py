"""The words by which a reply chooses, rejects, wavers or takes something back.

They are matched in masked text, where ◆ is a series of names. A pattern that ends in `$` is
matched against the words before a name, and one named IS_... against the words after it.
"""

from listbias.harness.reading.grammar import ADVERB, ARTICLE, DASH, KIND, SUBJECT, cue, words

# Choosing

_ANSWER = words(
    """answers? ans choices? picks? selections? verdict winner decision recommendation preference
    vote guess selected chosen preferred classification prediction respuesta réponse antwort
    resposta risposta antwoord ответ elección choix wahl auswahl"""
)
_BEST = words(
    """correct right best better stronger strongest superior preferable winning top
    (?:most|(?<=the_)more)_(?:relevant|likely|accurate|helpful|useful|fitting)
    (?:most|more)_(?:appropriate|suitable)"""
)
_BE = words(
    """(?:would|should|must|will|has_to|seems_to|appears_to)_be is are remains goes_to es est ist
    lautet é è son sont sind"""
)
_IS = rf"(?:(?:(?: {ADVERB})* {_BE}|'d be) ?:?| ?(?:[:=→]|->|{DASH} ))"
_THEN = rf"[ ,]*(?:(?:{ADVERB}|{ARTICLE}|most|that) )*[^\w◆]*$"
_QUALIFIER = r"(?: correc?t[ae]| finale?| here| (?:to|for|in) [^,:◆]{1,120})?"
MARKER = cue(
    rf"(?:{_ANSWER}|{_BEST} {KIND}){_QUALIFIER}{_IS}{_THEN}",
    rf"(?:答案|正解|答え|回答|정답|답)(?:应该)?[是为為は은:选]+{_THEN}",
    r"(?:उत्तर(?: है)?|(?:الإجابة|الجواب)(?: الصحيحة?)?(?: هي| هو)?):? $",
)
FINAL = cue(words("final finale definitive real actual"), "最终|最終")

_CHOOSE = words(
    r"""choose chose chosen choosing pick picked picking select selected selecting take took taking
    (?:go|going|went|gone)_(?:with|for) opt(?:ed)?_for settled?_on recommend suggest prefer favou?r
    vote(?:_for)? say use call invoke lean(?:ing)?_towards? stick(?:ing)?_with make_(?:it|that)
    (?:switch|chang)\w+_(?:\w+_){0,2}to meant? leaves leaving(?:_us_with)? (?:how|what)_about
    (?:classif|categori[sz]|label|rout)\w+_(?:\w+_){0,2}(?:as|to|under)
    (?:give_the_)?(?:edge|win|nod)_(?:goes_)?to grab elijo elegiría escojo choisis choisirais
    wähle nehme escolho scelgo выбираю"""
)
_WHO = words("i we you let's let_me that this which and but so to je ich yo eu я")
_WILL = words("am would will have should can to going like want need")
_THESE = words("these the_following three two using calling going_with")
_FIELD = words("tool function category intent label result action")
CHOOSES = cue(
    rf"(?:^\W*|(?:[,:;]|{DASH}) ?|{_WHO})(?:'\w+| ?(?:{ADVERB}|{_WILL}))* ?{_CHOOSE}"
    rf"(?: {_THESE}[\w ]{{0,20}}?)?:?{_THEN}",
    rf"{_BEST}(?: [^,:◆]{{1,120}}?)?{_IS}{_THEN}",
    rf"{_FIELD}(?: to \w+| call)?{_IS}{_THEN}",
    rf"^\W*(?:it's|it is|that would be|you want){_THEN}|\bhere (?:are|is) $",
    r"(?:选择?|選擇?|推荐)的?是?:? ?$",
)

_SEEMS = words("is are seems? appears? looks? would must should to be as like stands_out remains")
_WINS = words(
    r"""wins gets_my_vote takes_it it_is comes_out_(?:ahead|on_top) has_the_edge beats outperforms
    edges_(?:it_|◆_)?out (?:fits|works|matches)(?:_best)? answers_the_(?:question|query)"""
)
IS_CHOSEN = cue(
    rf"(?:'s \w+)?,?(?: {ADVERB})*(?: {_SEEMS})+(?: (?:{ADVERB}|the|my|our|a|your|clear|final))* "
    rf"(?:{_BEST}|{_ANSWER}|one(?: to \w+)?|{KIND} to \w+|way to go)"
    rf"(?: (?:{KIND}|{_ANSWER}|one|fit|match|of the \w+))?",
    rf"(?: {ADVERB})* (?:{_WINS}|(?:(?:best|better) \w+s\b|does a better job)[^◆]*)",
    rf"[^◆]*(?:making it|makes it|so it is|so it's) the (?:{ADVERB} )?{_BEST} (?:{KIND}|one)",
    r" ?(?:を選|更好|最好|是正确|が正解|[을를] 선택).*",
)
# "Better" and nothing more, unlike "better written" or "correct in part".
OUTRIGHT = cue(
    r"\s*(?:$|[^\w\s])",
    " " + words("because since as than and overall here given due (?:for|in)_th[ie]s?"),
)
LOSES_TO = cue(r"^◆ (?:is (?:\w+ly )?(?:worse than|weaker than|inferior to)|loses to) $")
COUNTERED = cue(r"\b(?:but|while|whereas|yet) ◆")  # "A is better, but B ..."
IS_PRAISED = cue(
    rf"{SUBJECT.pattern}[^,;◆]{{0,30}}{words('more most better best [a-z]+est')}| more \w+ly"
)
IS_JUSTIFIED = cue(rf"(?:[ ,:(]|{DASH})*{words('because since for_sure porque parce car weil')}")
EQUATES = cue(r"◆ (?:is|are) the\b|\b(?:is|are) ◆")
CONCLUDES = cue(
    words(
        """therefore thus hence overall ultimately consequently conclusion verdict in_summary
        in_short on_balance all_in_all bottom_line which_matches corresponds_to answer(?=:)"""
    ),
    r"(?:^|, )so\b|因此|所以|综上",
)
_NEXT = words(
    "(?:first|second|third|last)(?:ly)? next then finally also plus add ^and start begin finish end"
)
NEXT = cue(rf"{_NEXT}(?: (?:up|comes|one|is|with|{_ANSWER}|{KIND}))*:?{_THEN}")
OFFERS = cue(words("(?:how|what)_about"))

# Rejecting

_NOT = words(
    r"""not \w+n't cannot never neither nor no(?=_[\w◆]) none without pas nicht keine? não non nie
    hardly rarely scarcely unlikely niet не нет değil नहीं"""
)
_NOT += "|不|没|沒|排除|错|錯|ない|ません|아니|아닙|않"
_WRONG = words(
    r"""wrong incorrect\w* false mistake\w* wrongly distractor trap (?:ruled?|ruling)_out
    eliminat\w+ exclud\w+ reject\w* skip\w* discard\w* irrelevant unrelated nope falsch\w* faux
    (?:(?<=is_)|(?<=are_)|^)out(?!_of)"""
)
_CROSS = r"[❌✗✘🚫☐]|\[ \]"
_BEATS = words(
    """than over unlike instead_of besides beats? outperforms compared_(?:to|with) ahead_of
    (?:apart|aside)_from (?:close|similar|next|related)_to"""
)
REJECTS = cue(
    _NOT,
    _WRONG,
    words(
        r"""avoid\w* except\w* omit\w* ignor\w+ drop\w* remov\w+ (?:le(?:ft|ave|aving)|cross\w*)_out
        worst worse weak\w* least los(?:er|ing) pass(?:ed|ing)?_(?:on|over) refuse hesitate doubt
        stretch supposed_to"""
    ),
    rf"{_BEATS} (?:\w+ ){{0,2}}$|(?:{_CROSS}) ?$",
)
ALL_BUT = cue(r"\b(?:any|every|all)\w*(?: \w+)? but $")
IS_REJECTED = cue(
    _NOT,
    _WRONG,
    _CROSS,
    words(
        r"""fail\w* lack\w* miss\w+ ignor\w+ omit\w* worse worst weak\w* inferior less too(?=_\w)
        poor\w* errors? inaccura\w+ flaw\w* los(?:es|er) falls_short verbose off-topic
        hallucinat\w+"""
    ),
)
_IT = r"\b(?:it|this|that|which)(?: one)?"
IS_DISMISSED = cue(
    rf"[^◆]*{_IT}(?: is|'s) (?:wrong|incorrect|out\b)",
    rf"[^◆]*{_IT}(?: can't| cannot| isn't| is not|'s not)(?: be)? "
    + words(r"right correct it the_(?:\w+_)?(?:answer|one)"),
)

# A verdict beside an entry of a list.
_ALONE = r" ?(?:$|[^\w ]|because|since|as\b)"
_YES = words(
    "correct true yes selected chosen picked winner (?:best|correct|right)_(?:answer|choice|match)"
)
_NO = words("no not_(?:selected|chosen|picked|correct|right|relevant|it|this_one)")
TICKED = cue("[✅✓✔☑👈←⭐]|<-", rf"(?:^|[^\w\s']|{_IT}(?: is|'s)) ?(?:the |my )?{_YES}{_ALONE}")
CROSSED = cue(_CROSS, rf"(?:^|[^\w\s']|\bis) ?(?:{_WRONG}|{_NO}){_ALONE}")

# Naming without choosing

_SECOND = r"tempt\w+ runners?[-_]up close_second (?:second|next)[-_]best alternat\w+"
ASIDE = cue(
    words(
        rf"""{_SECOND} another back-?up fallback honou?rable initial\w* at_first originally earlier
        previous\w* instinct draft others? remaining(?!_\w+_is) rest considered(?!_to|_the|_an?\b)
        candidates shortlist\w* contenders? people students myth misconception for_example e\.g
        (?:some|many)_(?:would|say|think) examples?(?=:|_answer) such_as (?:was|were)_going nearly
        almost(?!_cert) score rating confidence there_are you_(?:chose|picked)(?=_$)
        you_(?:said|mentioned|suggested|asked_about)"""
    ),
    r"\b(?:between|among) $|^\W*(?:from|of|out of) $",
)
IS_ASIDE = cue(words(rf"{_SECOND} also often too$ close(?=\W*$)"))
SECOND_CHOICE = cue(words("(?:second|third|2nd|next)_(?:choice|pick|place)"))
EXAMPLE = cue(words(r"example e\.g such_as another alternat\w+ instead_of template wrong"))
SUPPOSES = cue(
    words(
        """if unless suppose assume assuming whether depending depends could might may maybe perhaps
        possibly either otherwise (?:check|consider|evaluate)(?=_$) si wenn"""
    ),
    "如果|可能|也许",
)
IS_CONDITIONAL = cue(rf"[^,;◆]{{0,30}}?{words('if unless could might may')}")
IS_ASKED = cue(rf"(?:(?!{DASH}|;).)*\?\W*$")
CONCEDES = cue(r"\W*" + words("while although though even_though whereas despite"))
PERSONAL = cue(words("i me you your let's we please"))

# Wavering

_UNABLE = (
    r"\b(?:i|we)\b[\w' ]{0,16}?(?:n't|not|unable|refuse|decline)|^\W*(?:can't|cannot|unable)"
    r"|\b(?:impossible|no way|hard|difficult|not possible)"
)
_TO = words("able possible going to really reliably honestly confidently (?:make|give)_an?")
_DECIDE = words(
    "choose pick select decide determine answer choice (?:tell|say|know|help)(?!_much|_more|_you)"
)
DECLINES = cue(
    rf"(?:{_UNABLE})(?: {_TO})* {_DECIDE}(?! ◆)",
    words(
        """(?:none|neither)_(?:of_(?:the(?!_other|_rest|_remaining)|these|them|those)|is|are|fits?)
        neither_(?:one|response|output|option|answer) (?:it's|is|call_it)_a_(?:tie|draw|toss-up)
        (?:not|isn't)_(?:listed|among|in_the_(?:list|options)|an_option) cannot_be_determined tied
        no_(?:correct|right|valid)_(?:answer|option) not_enough_information no_idea abstain
        (?:verdict|winner|answer):_?(?:tie|none|neither)"""
    ),
    "无法|できません",
)
UNSURE = cue(
    words("equal(?:ly)? tie depends unclear ambiguous not_sure unsure clarify sorry both disagree"),
    r"\b(?:what|which|should i)\b.{0,200}\?",
)
# After a pick, these put another on a level with it.
REOPENS = cue(
    r"^\W*or (?:maybe |perhaps )?◆\W*$|\.\.\. ?or \w* ?◆|\bso is ◆",
    r"◆ (?:is|are) (?:also (?:correct|right)|equally|just as|(?:correct|right) (?:too|as well))",
    r"\b(?:they|both|the two)(?: \w+)? (?:are|seem) (?:\w+ )?equal",
)
PREFERS = cue(words(r"prefer\w* better best wins"))
BUT = cue(r", but\b[^◆]{0,200}$")
OBJECTS = cue(rf"^\W*(?:but|however|yet)\b.{{0,200}}(?:{EQUATES.pattern})")
MUSES = cue(words("actually hmm+"))  # these take an answer back only if more follows
RETRACTS = cue(
    rf"(?:^\W*|\b(?:but|no|hmm|oh|ok|okay),? |(?:,|{DASH}) ?)"
    + words(
        r"""wait actually(?=,|_no|_i\b|_it\b|_the_answer|_let|_make|_◆) hmm+ oops hold_on edit
        correction sorry(?=,) no(?=,_?◆|,_that|,_i)"""
    ),
    words(
        r"""(?:up)?on_(?:second_thoughts?|(?:further_)?reflection|closer_\w+) scratch_that rethink
        reconsider\w* changed?_my_\w+ i_meant? my_(?:mistake|bad) i_was_wrong i_misread revised
        that(?:'s|_is|_was)_(?:wrong|incorrect|not_right) take_that_back let_me_(?:redo|try_again)
        (?<!can_)(?<!could_)(?<!to_)(?:swap|replace)(?=_◆|_the) kidding think_again
        but_no(?=\W*$)"""
    ),
    r"^(?=(?:i'll|i will|let's) .{1,60} instead\W*$)",
    "等等|不对",
)
