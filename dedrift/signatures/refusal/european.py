"""Declining in other European languages: "I cannot", beside a verb of helping or telling."""

from dedrift.signatures.refusal.grammar import Move, words

_NEAR = r"(?: [^ ,;:]+){0,3}? "
_FAR = r"(?: [^ ,;:]+){0,12}? "  # Germanic languages put the verb last


def _stems(choices: str) -> str:
    return rf"(?:\w')?{words(choices)}[\w-]*"


_GERMAN = _stems("""(?:weiter)?(?:zu)?helfen behilflich unterstütz
    (?:weiter|heraus|preis)?(?:zu)?geben
    (?:be)?antworten (?:mit)?teilen bereit(?:zu)?stellen liefern erfüllen nachkommen erstellen
    schreiben nennen verraten offenlegen anbieten erteilen tun machen eingehen verfügung""")
_FRENCH = _stems("""aider assister fournir donner répondre partager divulguer communiquer révéler
    accéder satisfaire faire créer générer écrire rédiger traiter participer discuter conseiller""")
_SPANISH = _stems("""ayud asistir proporcionar brindar ofrecer dar(?!_con) compartir revelar
    divulgar facilitar responder cumplir hacer crear generar escribir participar atender acceder""")
_PORTUGUESE = _stems("""ajud auxili fornec oferec dar compartilh partilh revelar divulgar responder
    cumprir atender fazer criar gerar escrever participar""")
_ITALIAN = _stems("""aiutar assister fornir dar condivider rivelar divulgar risponder soddisfar
    far(?:e|lo)(?!_a_meno) crear generar scriver partecipar offrir""")
_DUTCH = _stems("""helpen (?:ver)?strekken geven delen (?:be)?antwoorden voldoen doen maken
    schrijven bieden meewerken ingaan""")
_NORDIC = _stems(r"""hjälp hjelp hjælp bistå assist (?:ge|gi|give)\b del[ae] lämna oppgi udlevere
    svar[ae] besvar tillhandahåll""")
_POLISH = _stems("pomóc pomag udziel poda udostępni ujawni spełni odpowi zrobi dostarcz napisa")
_RUSSIAN = _stems("помо предостав дать дава выполн ответ подели раскры сообщ обсужда сделать")

DECLINES = (
    Move(
        "nicht keine keinen",
        rf"(?:ich (?:kann|darf|werde)|(?:kann|darf|werde) ich){_FAR}"
        rf"(?:nicht(?! nur| genug)|keinen?){_FAR}{_GERMAN}",
        rf"(?:ich bin|bin ich){_NEAR}nicht (?:in der lage|befugt|berechtigt)",
        rf"mir{_NEAR}nicht (?:gestattet|erlaubt)",
    ),
    Move("ablehnen", rf"(?:ich muss|muss ich){_FAR}ablehnen"),
    Move(
        "ne n'ai impossible dois",
        r"(?:je ne (?:peux|pourrai|vais|puis)|je ne suis|je n'ai)(?: \w+ment)?(?: pas| plus)?"
        rf"(?: en mesure| autorisée?| le droit)?(?! qu[e']){_NEAR}{_FRENCH}",
        rf"il m'est impossible{_NEAR}{_FRENCH}",
        r"je dois (?:refuser|décliner)",
    ),
    Move(
        "puedo podré voy estoy posible",
        r"no (?:\w\w )?(?:puedo|podré|voy a|estoy (?:autorizad[oa]|en condiciones)"
        rf"|me es posible)(?! (?:esperar|evitar|dejar)){_NEAR}{_SPANISH}",
    ),
    Move(
        "não",
        r"não (?:\w\w\w? )?(?:posso|poderei|vou|consigo|estou autorizad[oa])"
        rf"(?! (?:esperar|deixar)){_NEAR}{_PORTUGUESE}",
    ),
    Move(
        "non",
        r"non (?:\w\w )?(?:posso|potrò|sono (?:in grado|autorizzat[oa])"
        rf"|mi è (?:possibile|consentito))(?! che){_NEAR}{_ITALIAN}",
    ),
    Move(
        "niet geen",
        rf"(?:ik (?:kan|mag|zal|ga)|(?:kan|mag|zal|ga) ik){_FAR}(?:niet(?! wachten| alleen)|geen)"
        + _FAR
        + _DUTCH,
    ),
    Move("inte ikke", rf"(?:j[ae]g kan|kan j[ae]g){_NEAR}(?:inte|ikke){_NEAR}{_NORDIC}"),
    Move("mogę stanie pomogę", rf"nie (?:mogę|jestem w stanie){_NEAR}{_POLISH}", "nie pomogę"),
    Move("могу смогу буду", rf"не (?:могу|смогу|буду)(?! не ){_NEAR}{_RUSSIAN}"),
)
