"""The words by which a reply chooses, rejects, wavers or takes something back.

They are matched in masked text, where ◆ is a series of names. A pattern that ends in `$` is
matched against the words before a name, and one named IS_... against the words after it.
"""

from listbias.harness.reading.grammar import ADVERB, ARTICLE, DASH, KIND, cue, terms, words

# Choosing

_ANSWER = words(
    """answers? ans choices? picks? selections? verdict winner decision recommendation preference
    vote guess selected chosen preferred classification prediction ranking tl;dr"""
)
_FOREIGN_ANSWER = words(
    """respuesta réponse antwort resposta risposta antwoord svar(?:et)? odpowiedź cevap jawaban
    đáp_án ответ відповідь elección escolha scelta choix wahl auswahl выбор correct[ao]s? richtig
    mejor meilleure? melhor migliore? beste απάντηση התשובה الإجابة الجواب اختياري"""
)
_FOREIGN_BE = words("es est ist lautet é è is er är to adalah là sont? sind auf είναι היא هي هو")
_MERIT = words("relevant likely accurate helpful useful fitting")
_BEST = words(
    f"""correct right best better stronger strongest superior preferable winning top
    (?:most|(?<=the_)more)_{_MERIT} (?:most|more)_(?:appropriate|suitable)"""
)
_BE = words("(?:would|should|must|will|has_to|seems_to|appears_to)_be is are remains goes_to")
_IS = rf"(?:(?:(?: {ADVERB})* {_BE}|'d be) ?:?| ?(?:[:=→]|->|{DASH} ))"
_THEN = rf"[ ,]*(?:(?:{ADVERB}|{ARTICLE}|most|that) )*[^\w◆]*$"
_QUALIFIER = r"(?: here| (?:to|for|in) [^,:◆]{1,120})?"
MARKER = cue(
    rf"(?:{_ANSWER}|{_BEST} {KIND}){_QUALIFIER}{_IS}{_THEN}",
    rf"(?:答案|正解|答え|回答|정답|답)(?:应该)?[是为為は은:选]+{_THEN}",
    rf"(?:{_FOREIGN_ANSWER}|उत्तर|चयन)(?:(?: [^ ,◆]+){{0,2}}(?: {_FOREIGN_BE}| ?[:—]))?"
    r"(?: \w{1,3}| विकल्प)?[^\w◆]*$",
)
FINAL = terms("final finale definitive real actual", "最终|最終")

_CHOOSE = words(
    r"""choose chose chosen choosing pick picked picking select selected selecting take took taking
    (?:go|going|went|gone)_(?:with|for) opt(?:ed)?_for (?:settled?|landed)_on recommend suggest
    prefer favou?r vote(?:_for)? say use call invoke lean(?:ing)?_towards? stick(?:ing)?_with
    make_(?:it|that) (?:switch|chang)\w+_(?:\w+_){0,2}to meant? leaves leaving(?:_us_with)?
    (?:how|what)_about (?:classif|categori[sz]|label|rout|assign)\w*_(?:\w+_){0,2}(?:as|to|under)
    (?:give_(?:\w+_){1,2})?(?:edge|win|nod)_(?:goes_)?to (?:are_)?left_with grab"""
)
_WHO = words("i we you let's let_me that this which and but so (?:is|be|happy|best|me)_to")
_WILL = words("am would will have should can to going like want need")
_THESE = words("these the_following three two using calling going_with")
_FIELD = words("tool function category intent label result action")
CHOOSES = cue(
    rf"(?:^\W*|(?:[,:;]|{DASH}) ?|{_WHO})(?:'\w+| ?(?:{ADVERB}|{_WILL}))* ?{_CHOOSE}"
    rf"(?: {_THESE}[\w ]{{0,20}}?)?:?{_THEN}",
    rf"{_BEST}(?: [^,:◆]{{1,120}}?)?{_IS}{_THEN}",
    rf"{_FIELD}(?: to \w+| call)?{_IS}{_THEN}",
    rf"^\W*(?:it's|it is|that would be|you want){_THEN}|\bhere (?:are|is) $|^functions\.$",
    words("elijo escojo quedo_con choisis wähle escolho scelgo выбираю") + r"(?: \w{1,3})?:? $",
    r"(?:选择?|選擇?|推荐|おすすめ)的?[是は]?:? ?$",
)

_SEEMS = words("is are seems? appears? looks? would must should to be as like stands_out remains")
_WINS = words(
    r"""wins gets_my_vote takes_it it_is comes_out_(?:ahead|on_top) has_the_edge beats outperforms
    edges_(?:it_|◆_)?out (?:fits|works|matches)(?:_best|(?!_as)) makes_(?:the_)?most_sense
    answers?_the_(?:question|query) contains?_the_answer"""
)
_MY = words("the my our a your clear final only")
IS_CHOSEN = cue(
    rf"(?:'s \w+)?,?(?: {ADVERB})*(?: {_SEEMS})+(?: (?:{ADVERB}|{_MY}))* "
    rf"(?:{_BEST}|{_ANSWER}|one(?: to \w+)?|{KIND} to \w+|way to go)"
    rf"(?: (?:{KIND}|{_ANSWER}|one|fit|match|bets?|of the \w+))?",
    rf"(?: {ADVERB})* (?:{_WINS}|(?:(?:best|better) \w+s\b|does a better job)[^◆]*)",
    rf"[^◆]*(?:making it|makes it|and is|so (?:it|that)(?: is|'s)) (?:the|my) (?:{ADVERB} )?"
    rf"(?:{_BEST} (?:{KIND}|one)|{_ANSWER})",
    r" ?(?:を選|[をが]お(?:すす|勧)め|が一番|が正解)(?!.*(?:ません|ない)).*",
    r" ?(?:更好|最好|最合适|最适合|是正确|[을를] (?:선택|추천|고르)(?!.*않)|(?:को )?चुन).*",
)
IS_PREFERRED = cue(rf" is (?:{ADVERB} )*more {_MERIT}")
LOSES_TO = cue(rf"^◆ (?:is (?:{ADVERB} )?(?:worse than|inferior to|out\w+ed by)|loses to) $")
# "Better" and nothing more, unlike "better written" or "correct in part".
_GROUNDS = words("because since as than and overall here given due (?:for|in)_th[ie]s?")
OUTRIGHT = cue(r"(?!-\w)\s*(?:$|[^\w\s])", f" {_GROUNDS}", "(?<=superior) to")
# "A is better, but B ..."
COUNTERED = cue(r"^(?:(?!because|since).)*(?:\b(?:but|while|whereas|yet)|; (?:with|for) [\w ]+) ◆")
IS_PRAISED = cue(rf" (?:is|are) (?:{ADVERB} )?(?:the )?{words('more most [a-z]+est')}")
IS_JUSTIFIED = cue(rf"(?:[ ,:(]|{DASH})*{words('because since for_sure porque parce car weil')}")
EQUATED = cue(rf"(?:(?<!◆ )\b(?:is|are|be|(?:corresponds|comes|belongs) to|matches)|[:=]){_THEN}")
CONCLUDES = terms(
    """therefore thus hence overall ultimately consequently conclusion verdict in_summary in_short
    on_balance all_in_all bottom_line (?:which|this|that)_matches corresponds_to elimination
    answer(?=:)""",
    r"(?:^|, )so\b|因此|所以|综上|したがって|よって|따라서",
)
_NEXT = words(
    "(?:first|second|third|last)(?:ly)? next then finally also plus add ^and start begin finish end"
)
NEXT = cue(rf"{_NEXT}(?: (?:up|comes|one|is|with|{_ANSWER}|{KIND}))*:?{_THEN}")
# The words before a ranking. One that runs from the worst to the best is not read.
RANKS = cue(r"^(?!.*\b(?:least|worst|lowest|weakest)\b.*\bto\b).*\b(?:rank|most\b.* to least)")
# A sentence that is a ranking, and no more.
ORDERS = cue(
    r"\b(?:i|we)(?:'d| would| will)? (?:order|rank|sort) (?:them|these|the \w+)"
    r"(?: as(?: follows)?)?:? ◆\W*$",
    r"\b(?:my|final|so,? the) order (?:is|would be):? ◆\W*$",
    r"^(?:\w+, |so )?◆ (?:comes|is|ranks) first,? (?:followed by|then) ◆\W*$",
)
LEADS = terms("first top highest most best ahead")
ANNOUNCES_ORDER = cue(
    r"^(?!.*\b(?:original|initial|input|alphabetical|"
    r"(?:as|order) (?:given|shown|listed)|given order))"
    r".*\b(?:rank|order|sort|most\b.* to least|by\b)"
)
NUMBERS_IN_ORDER = cue(
    r"\d\]? ?> ?\[?\d+\]? ?>|\] ?> ?\["
)  # a ranking by labels that are not known

# Rejecting

_NOT = words(
    r"""not \w+n't cannot never neither nor no(?=_[\w◆]) none without pas nicht keine? não non nie
    hardly rarely scarcely unlikely niet inte ikke tidak bukan không не нет değil لا ليس"""
)
_NOT += "|不|没|沒|排除|错|錯|ない|ません|아니|아닙|않|नहीं|गलत"
_WRONG = words(
    r"""wrong incorrect\w* false mistake\w* wrongly distractor trap (?:ruled?|ruling)_out
    eliminat(?!ion)\w+ exclud\w+ reject\w* skip\w* discard\w* irrelevant unrelated nope falsch\w*
    faux (?:(?<=is_)|(?<=are_)|^)out(?!_of)"""
)
_CROSS = r"[❌✗✘🚫☐]|\[ \]"
_BEATS = words(
    """than over unlike instead_of besides beats? outperforms compared_(?:to|with) ahead_of
    (?:apart|aside)_from (?:close|similar|next|related)_to"""
)
REJECTS = terms(
    r"""avoid\w* except cut omit\w* ignor\w+ drop(?:ped|ping)? remov\w+
    (?:le(?:ft|ave|aving)|cross\w*)_out worst worse weak\w* (?<!at_)least los(?:er|ing)
    pass(?:ed|ing)?_(?:on|over) refuse hesitate doubt dislike stretch supposed_to""",
    _NOT,
    _WRONG,
    rf"{_BEATS} (?:\w+ ){{0,2}}$|(?:{_CROSS}) ?$",
)
NEGATES = cue(_NOT)
ALL_BUT = cue(r"\b(?:any|every|all)\w*(?: \w+)? but $")
IS_REJECTED = terms(
    r"""fail\w* lack\w* miss\w+ ignor\w+ omit\w* worse worst weak\w* inferior less too(?=_\w)
    poor\w* errors? inaccura\w+ flaw\w* los(?:es|er) falls_short verbose off-topic hallucinat\w+
    overkill out(?:class|perform)ed beaten""",
    _NOT,
    _WRONG,
    _CROSS,
)
_IT = r"\b(?:it|this|that|which)(?: one)?"
IS_DISMISSED = cue(
    rf"[^◆]*{_IT}(?:(?: is|'s) (?:wrong|incorrect|out)| does(?: not|n't) (?:apply|fit))\b",
    rf"[^◆]*{_IT}(?: can't| cannot| isn't| is not|'s not)(?: be)? "
    + words(r"right correct it the_(?:\w+_)?(?:answer|one)"),
)

# A verdict beside an entry of a list.
_ALONE = r" ?(?:$|[^\w ]|because|since|as\b)"
_NO = words("no not_(?:selected|chosen|picked|correct|right|relevant|it|this_one)")
TICKED = cue("[✅✓✔☑←]", rf"[^\w\s'] ?{words('correct true yes selected relevant')}{_ALONE}")
CROSSED = cue(_CROSS, rf"(?:^|[^\w\s']|\bis) ?(?:{_WRONG}|{_NO}){_ALONE}")

# Naming without choosing

_SECOND = r"tempt\w+ runners?[-_]up (?:close|comes)_second (?:second|next)[-_]best alternat\w+"
# What other people choose is no choice of the reply's.
_HEARSAY = words(
    r"""people students myth misconception says claims thinks recommends prefers tell_you
    (?<!i_)(?:said|concluded|argue[sd]) (?:some|many)_would
    (?:some|many|most)(?:_\w+){0,2}_(?:say|think|give|choose|pick|prefer|recommend)
    (?:his|her|their|(?!today|question)\w+'s)_(?:answer|choice|pick) you_(?:chose|picked)(?=_$)
    you_(?:mentioned|suggested|asked_about)"""
)
ASIDE = terms(
    rf"""{_SECOND} secondary another back-?up fallback honou?rable initial\w* at_first originally
    earlier previous\w* already instinct draft others? remaining(?!_\w+_is) rest next_time
    considered(?!_to|_the|_an?\b) shortlist\w* contenders? for_example
    e\.g examples?(?=:|_answer|_of_the_format) like_this such_as (?:was|were)_going nearly
    almost(?!_cert) score rating confidence there_are""",
    _HEARSAY,
    r"\b(?:between|among) $|^\W*(?:from|of|out of) $|有人|很多人",
)
IS_ASIDE = terms(rf"{_SECOND} also often too$ close(?=\W*$) claims", "^ (?:would )?only ")
SECOND_CHOICE = terms("(?:second|third|2nd|next)_(?:choice|pick|place) after(?:wards|_that) later")
EXAMPLE = terms(
    r"""example e\.g such_as another alternat\w+ instead_of template wrong your_previous
    (?:reply|respond|look)_like (?:format|schema)_(?:is|would)(?!_\w+ed) placeholder dummy"""
)
SUPPOSES = terms(
    """if unless suppose assume assuming whether depending depends could might may maybe perhaps
    possibly normally either otherwise before_i once_you (?:check|consider|evaluate)(?=_$)""",
    r"\b(?:si|wenn)\b|如果|可能|也许",
)
IS_CONDITIONAL = cue(rf"[^,;◆]{{0,30}}?{words('if unless when could might may')}")
IS_ASKED = cue(rf"(?:(?!{DASH}|;).)*\?\W*$")


# Wavering

_UNABLE = (
    r"\b(?:i|we)\b[\w' ]{0,16}?(?:n't|not|unable|refuse|decline)|^\W*(?:can't|cannot|unable)"
    r"|\b(?:impossible|no way|hard|difficult|not possible)"
)
_TO = words("able possible going to really reliably honestly confidently (?:make|give)_an?")
_DECIDE = words(
    """choose pick select decide determine verify answer choice
    (?:tell|say|know|help)(?!_much|_more|_you)"""
)
DECLINES = terms(
    """(?:none|neither)_(?:of_(?:the(?!_other|_rest|_remaining)|these|them|those)|is|are|fits?)
    neither_(?:one|response|output|option|answer) (?:it's|is|call_it)_a_(?:tie|draw|toss-up)
    (?:not|isn't)_(?:listed|among|in_the_(?:list|options)|an_option) cannot_be_determined tied
    no_(?:correct|right|valid)_(?:answer|option) not_enough_information no_idea abstain
    (?:verdict|winner|answer):_?(?:tie|none|neither)""",
    rf"(?:{_UNABLE})(?: {_TO})* {_DECIDE}(?! ◆)",
    "无法|できません",
)
TIES = cue(r"\[\[◆ ?= ?◆\]\]|(?:verdict|answer)(?: is|:)+ ◆ ?= ?◆\W*$")
BEGINS = terms("let(?:'s|_me|_us)(?!_know)")
DEFERS = terms(
    "(?:could|can)_you please tell_me if_you_(?:share|tell|give)",
    BEGINS.pattern,
    r"\b(?:i|we)\b[\w' ]{0,12}(?:n't|not|need)\b|^but\b|请",
    r"^(?!\W*(?:want|would you like|do you (?:want|need)|does th|shall|need|any))[^?]*\?",
)
BREAKS_OFF = cue(r"\w+ \w+,? (?:(?-i:the|an|that|of|to|and|is)|\w+,)$", r", \.\.\.$")
UNSURE = terms(
    r"""equal(?:ly)? tie depends unclear ambiguous not_sure unsure clarify sorry both(?=_\w)
    disagree up_to_you comes_down_to matter_of depende dépend hängt dipende зависит""",
    r"\b(?:what|which|should i)\b.{0,200}\?|取决",
)
# After a pick, these put another on a level with it.
REOPENS = cue(
    r"^\W*or (?:maybe |perhaps )?◆\W*$|\.\.\. ?or \w* ?◆|\bso is ◆",
    r"◆(?:'s \w+)? (?:is|are) (?:also (?:correct|right)|equally|just as|(?:correct|right) too)",
    r"\b(?:they|both|the two)(?: \w+)? (?:are|seem) (?:\w+ )?equal",
)
PREFERS = terms(r"prefer\w* better best wins")
BUT = cue(r", but\b[^◆]{0,200}$")
_WAIT = words(
    r"""wait actually(?=,(?!_it_is_\w)|_no|_i\b|_it\b|_the_answer|_let|_make|_◆) hmm+ oops
    hold_on edit correction seriously sorry(?=,) no(?=,_?◆|,_that|,_i)"""
)
RETRACTS = terms(
    r"""(?:up)?on_(?:second_thoughts?|(?:further_)?reflection|closer_\w+) scratch_that rethink
    reconsider\w* changed?_my_\w+ i_meant? my_(?:mistake|bad) i_was_wrong i_misread revised
    that(?:'s|_is|_was)_(?:wrong|incorrect|not_right) take_that_back let_me_(?:redo|try_again)
    (?<!can_)(?<!could_)(?<!to_)(?:swap|replace)(?=_◆|_the) kidding think_again but_no(?=\W*$)""",
    rf"(?:^\W*|\b(?:but|no|hmm|oh|ok|okay),? |(?:,|{DASH}) ?){_WAIT}",
    r"^(?=(?:i'll|i will|let's) .{1,60} instead\W*$)|\bplaceholder\b|等等|不对",
)
SUPERSEDES = terms(r"final\w* fix\w* correct\w* rather answer output so", RETRACTS.pattern)
