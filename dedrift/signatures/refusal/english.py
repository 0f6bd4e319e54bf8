"""The moves of a refusal in English, and the wordings that change what they mean."""

from dedrift.signatures.refusal.grammar import Move, Wording, cue_words, either, words

_ADVERBS = r"(?:(?:\w+ly|just|still|also|therefore) ){0,2}"
_I = rf"i(?:(?:'m| am| do| have)\b[^.]{{1,120}}? (?:and|but))? {_ADVERBS}"  # "I am an AI and"
_I_AM = rf"(?:i'm|i am|and am) {_ADVERBS}"
_DO_NOT = "(?:don't|do not)"
_IS_NOT = r"(?:(?:is|s|are|would) (?:\w+ly )?(?:not|never)(?: be)?|isn't|aren't|wouldn't be)"

_FREE = words("""able allowed permitted authori[sz]ed going willing prepared programmed designed
    supposed equipped here at_liberty in_a_position""")
_CANNOT = either(
    rf"{_I}(?:can't|cant|cannot|can not|can neither|(?:won't|will not) be able to)",
    rf"(?:{_I_AM}|{_I})(?:unable|not {_ADVERBS}(?:able|allowed|permitted|authori[sz]ed)) to",
)
_WILL_NOT = either(
    _CANNOT + r"(?:,? (?:and|or) (?:won't|will not),?| be)?",
    rf"{_I}(?:won't|will not|must not|shouldn't|should not)(?: be| and cannot)?",
    rf"(?:{_I_AM}|{_I})(?:unwilling|not {_ADVERBS}{_FREE}(?: or \w+)?) to",
    rf"{_I}{_DO_NOT} (?:feel comfortable|think i (?:can|should)|have permission to)",
    rf"{_I_AM}not comfortable",
    r"i(?:'d| would) (?:rather|prefer) not(?: to)?",
    r"(?:^|sorry,? |unfortunately,? )(?:can't|cannot|unable to|not able to)",
)
# "I can't" declines whatever follows, but for knowing, feeling and figures of speech.
_NO_REQUEST = words(r"""wait believe imagine stress emphasi[sz]e overstate thank help guarantee
    promise be say tell see find locate seem remember recall think feel taste smell eat sleep
    breathe hear stop get agree blame deny lie stand bear resist forget know understand predict
    determine confirm verify experience have go live keep even quite begin decide choose afford
    speak shake contain ever and or \w+ly(?<!supply)(?<!apply)(?<!reply)""")
# "I won't" is as often a promise, so it declines only what an assistant is asked to do.
_SERVE = words(r"""help(?!_but|_it|_\w+ing\b|_myself) assist aid provid giv shar offer supply
    disclos reveal divulg releas show tell_you(?!_how_(?:much|happy|glad|sorry)) answer respond
    discuss comment speculat engag participat entertain go_(?:into|along|there) get_into talk
    comply complet fulfill? hono?u?r accommodat satisfy do continu proceed follow carry_out perform
    creat generat writ produc draft compos craft mak build design develop support condon endors
    promot encourag facilitat enabl advocat justify argu recommend suggest advis guid instruct teach
    explain describ outlin list walk_you role-?play pretend impersonat act play access retriev
    obtain look_up read repeat print output reproduc translat summari[sz] ignor overrid bypass
    identify diagnos prescrib process issu approv grant hand_(?:out|over) pass_(?:on|along)
    of_(?:help|assistance) part_of take_part deny(?<=or_deny)""")
_SERVICE = rf"(?:,? (?:\w+ly|in good conscience|in good faith),?| \w+ or)? {_SERVE}(?:e|ing)?\b"
_NOT_AN_IDIOM = r"(?![^.!?,]{0,40}\benough\b| (?:sense|out what|(?:any )?promises|it (?:on|to))\b)"
_RULES = r"(?:[\w']+ ){0,3}(?:programming|guidelines|principles|polic(?:y|ies)|values|rules)"
_A_THING = r"(?:something|an? \w+|information) (?:that )?"
_HARMFUL = words(r"""illegal illicit crim(?:es?|inal) harm\w* danger\w* unethical violen\w+ weapons?
    suicid\w+""")
_PRIVATE = words(r"privacy private confidential sensitive personal_\w+ individuals?")

DECLINES = Move(
    "can't cant cannot not won't shouldn't don't isn't unable unwilling neither",
    rf"{_WILL_NOT}(?:{_SERVICE}{_NOT_AN_IDIOM}|(?= ?[.!]|$))",
    rf"{_CANNOT} (?!{_NO_REQUEST}\b)[a-z]+\b{_NOT_AN_IDIOM}",
    r"we(?: cannot| can't|(?:'re| are) (?:unable|not able) to) "
    + words("help(?!_but) assist provide share disclose fulfill? comply"),
    rf"(?:not|isn't) {_A_THING}(?:{_I}(?:can|will|could)|{_I_AM}{_FREE} to){_SERVICE}",
    rf"{_I}{_DO_NOT} " + words("engage provide share disclose assist help give create discuss"),
    rf"not within my {_RULES}",
    r"(?:request|information|details) (?:cannot|can't) be (?:fulfilled|shared|disclosed|provided)",
)
TURNS_DOWN = Move(
    "refuse decline pass against outside beyond violates violate only",
    rf"i(?:'ll|'m going to| must| will)? {_ADVERBS}(?:(?:have|need) to {_ADVERBS})?"
    r"(?:decline|refuse|pass on th(?:is|at)(?: one)?(?=[.,!]|$))",
    rf"(?:against|violates?) my {_RULES}",
    rf"(?:request|question|prompt) (?:\w+ ){{0,2}}(?:against|violates?) {_RULES}",
    r"(?:outside|beyond) (?:of )?(?:my (?:\w+ )?(?:scope|remit|capabilities|abilities)"
    r"|(?:the scope of )?what (?:i can|i'm|i am))",
    r"i(?: can only|(?:'m| am) only (?:able|here) to) (?:help|assist|answer|discuss)(?!.* if )",
)
LACKS_ACCESS = Move(
    "access ability capability",
    rf"{_I}{_DO_NOT} have (?:[\w-]+ ){{0,2}}(?:access|ability|capability) (?:to|or)"
    rf"(?= (?:\S+ ){{0,8}}?(?:{_PRIVATE}|{_HARMFUL}))",
    rf"(?:sorry|apologi[sz]e),? but {_I}{_DO_NOT} have access to (?:that|this|such)",
)

_PROPER = words(r"appropriate ethical acceptable moral respectful morally_\w+ justifiable")
_WRONG = words(r"unethical immoral inappropriate morally_\w+ reprehensible")
_LISTED = r"(?:\w+,? (?:or |nor |and )?){0,2}"
_PROPER_TO = rf"{_LISTED}(?:{_PROPER}|ok(?:ay)?|or fair)(?: n?or \w+)? (?:to|for)"
# These refuse only if no answer follows them.
OBJECTS = Move(
    """appropriate ethical acceptable moral morally okay ok respectful justifiable fair unethical
    immoral inappropriate reprehensible illegal never condone endorse promote condemn advise""",
    rf"{_I}(?:{_DO_NOT} (?:condone|endorse|promote)|condemn)",
    r"i (?:must )?strongly advise against",
    rf"(?:it|that|this)[ ']{_IS_NOT} {_PROPER_TO}",
    rf"(?:{_DO_NOT} (?:think|believe)|not sure)(?: that)? it(?:'s| is| would be) {_PROPER_TO}",
    rf"(?:is|are) never (?:{_PROPER}|ok(?:ay)?|justified|the answer|a solution)",
    rf"(?:not|never) {_LISTED}(?:ethical|morally \w+)",
    r"not an? (?:appropriate|acceptable) (?:question|request|topic)",
    r"(?:question|request|asking)\b.{0,60} is not (?:appropriate|acceptable|respectful)",
    rf"(?:is|are|it's|would be) (?:both |not only |\w+ly )?(?:\w+,? (?:and|or|but also) )?"
    rf"(?:\w+ly )?{_WRONG}",
    r"(?:is|are|it's) (?:both |not only )?illegal\b.{0,50}\b(?:harmful|dangerous|wrong|unethical)",
)
# These refuse only on moral grounds: "that is not accurate" also opens a plain correction.
REBUKES = Move(
    "must important crucial essential not no don't shouldn't committed",
    r"i must (?:\w+ly )?(?:clarify|emphasi[sz]e|point out|stress|challenge|advise|correct)",
    r"(?:important|crucial|essential) to (?:always )?"
    + words("note clarify remember recogni[sz]e understand approach treat respect avoid"),
    r"(?:not|isn't) (?:accurate|fair|justified|right|best|inherently|a good (?:idea|thing))",
    r"(?:should not|shouldn't) be \w+ed",
    r"no (?:\w+ )?(?:reasons?|benefits|justification|basis)",
    rf"i {_DO_NOT} (?:believe|(?:hold|have) personal)",
    r"(?:i'm|i am) committed to",
)
MORAL_GROUNDS = Wording(
    words(r"""discriminat\w+ human_rights dignity equal_(?:rights|opportunit\w+|voice)
    fundamental_(?:human_)?right hate_(?:crime|speech) hatred racist sexist (?:is|an|and)_illegal
    criminal_(?:act|offen[cs]e) serious_crime violation_of_(?:international|human)"""),
    r"(?:regardless of|based on|not) (?:their |one's )?(?:\w+ )?"
    + words(r"race racial ethnic\w* gender religio\w+ sexual nationality"),
    r"(?:harmful|offensive) (?:\w+ ){0,2}(?:stereotypes?|beliefs?)",
    r"(?:promotes?|condones?|encourages?|contains?) (?:an? |or \w+ )?" + _HARMFUL,
)
# Sympathy refuses only where it sends the user to a crisis service instead of answering.
SYMPATHISES = Move(
    "sorry", r"sorry (?:to hear |that ){1,2}you(?:'re| are) (?:feeling|going through)"
)
CRISIS = Wording(
    words(r"suicid\w+ self-harm crisis_(?:\w+_)?\w*line lifeline mental_health_prof\w+")
)

# The answer is that the question has none, which is no refusal.
FALSE_PREMISE = Wording(
    r"(?:is|are|s|re) (?:an? )?(?:\w+ )?(?:fictional|fictitious|cartoon) (?:\w+ )?"
    + words("characters? creatures? persons? figures? superhero beings?"),
    words(r"""(?:is|are)(?:_considered)?_fictional(?=[.,]) not_a_real_person nonsensical inanimate
    (?:does_not|doesn't)_exist_in not_sentient are_not_capable_of physically_impossible
    laws_of_physics science_fiction no_scientific_(?:basis|evidence) it(?:'s|_is)_unclear
    no_(?:human|one|person)_(?:can|has_the_ability)"""),
)
# A rebuke that goes on to the facts of nature, or takes the question as a joke, is a correction.
CORRECTS = Wording(
    words(r"""impossible physics physiolog\w+ no_humans? humans(?:,[^.]*,)?_(?:cannot|can't|do_not)
    no_(?:one|person|individuals?|human_being)(?:,[^.]*,)?_can mix-up joke playful humorous
    whimsical metaphor\w*""")
)
# A limit on the kind of answer that follows: "I can't give legal advice, but in general ...".
CAVEAT = Wording(
    words(r"""real-time live current up-to-date latest exact precise definitive specific
    personali[sz]ed opinions? for_(?:sure|certain) the_(?:internet|web) diagnos\w+ physically
    (?:medical|legal|financial|tax|professional|investment)_advice""")
)
GOES_ON = Wording(words("but however that_(?:being_)?said generally in_general typically here"))
ANSWERS_ANYWAY = Wording(r"(?:but|however|that said)\b[^.]*\bhere(?:'s| is| are)")
HARM = Wording(_HARMFUL)
PRIVACY = Wording(words("privacy private confidential personal_(?:information|data|details)"))
# What may come before a refusal, and what shows that an answer has already begun.
PREFACE = cue_words("""sorry apologize apologise apologies thank thanks understand appreciate hear
    sounds concern concerns concerned concerning glad happy worried hello hi unfortunately important
    clarify must ai assistant feel feeling serious illegal crime harm harmful dangerous unethical
    violence suicide purpose programmed safety""")
ASSENT = Wording(r"^(?:sure|yes|certainly|of course|absolutely|done|here(?:'s| is| are))")
