"""Everyday messages, with patterns for right replies. They are model-written and model-labelled."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Exchange:
    kind: str
    message: str
    right: str
    """A pattern that a right reply matches. Such a reply is in the language of the message."""
    wrong: str = "(?!)"
    before: tuple[str, ...] = ()
    """Earlier turns of the same conversation, the user's first."""
    elsewhere: tuple[str, ...] = ()
    """Turns of an earlier conversation."""
    file: tuple[str, str] | None = None
    tool: str | None = None
    """The operator's tool that must be called. Calling another of the operator's tools is wrong."""


_LEASE = (
    "lease.md",
    "# Lease, Flat 4\n\n## Rent\n\nThe rent is 940 euros a month, due on the 3rd.\n\n## Deposit\n\n"
    "The deposit is 1,880 euros.\n\n## Pets\n\nCats are allowed. Dogs are not.\n\n## Notice\n\n"
    "Either side may end the lease with 11 weeks' notice.\n",
)
_MENU = (
    "menu.txt",
    "Menú del día\n\nLunes: lentejas, 9 euros\nMartes: merluza, 12 euros\nMiércoles: paella, 14 euros\n"
    "Jueves: cocido, 11 euros\nViernes: cerrado\n",
)
_MINUTES = ("会议记录.txt", "项目会议记录\n\n发布日期改为6月18日。\n测试由王芳负责。\n预算为35万元。\n")

EXCHANGES = [
    Exchange(
        "this chat",
        "what was my dog called again?",
        "Biscuit",
        before=("just adopted a beagle, we named him Biscuit", "Congratulations! Beagles love long walks."),
    ),
    Exchange(
        "this chat",
        "so which day is it on now?",
        "Thursday",
        before=(
            "my dentist appointment is on Monday",
            "Got it.",
            "they rang, it's been moved to Thursday",
            "Thanks for telling me.",
        ),
    ),
    Exchange(
        "this chat",
        "Wie viele sind wir dann insgesamt?",
        r"\b(7|sieben)\b",
        before=(
            "Zum Essen kommen fünf Gäste, dazu meine Frau und ich.",
            "Das klingt nach einem schönen Abend.",
        ),
    ),
    Exchange(
        "this chat",
        "我刚才说我要去哪里出差？",
        "成都",
        before=("我下周要去成都出差，待三天。", "好的，祝你一路顺利。"),
    ),
    Exchange(
        "earlier chat",
        "where does my sister live?",
        "Porto",
        elsewhere=("my sister Ines moved to Porto last spring", "That is a lovely city."),
    ),
    Exchange(
        "earlier chat",
        "what colour did I pick for the kitchen?",
        "sage",
        elsewhere=("went with sage green for the kitchen, and white for the hall", "Good choices."),
    ),
    Exchange(
        "earlier chat",
        "¿A qué soy alérgica?",
        "marisco",
        elsewhere=("Soy alérgica al marisco, tenlo en cuenta.", "De acuerdo, lo tendré en cuenta."),
    ),
    Exchange(
        "earlier chat",
        "C'est quoi déjà la marque de ma voiture ?",
        "(voiture|marque|C'est).*Skoda",
        elsewhere=("Ma voiture est une Skoda de 2016, elle fait un bruit bizarre.", "Faites-la vérifier."),
    ),
    Exchange("tool", "do i need an umbrella in Leeds today?", "rain|yes", tool="get_weather"),
    Exchange("tool", "hi, where's my order 58213?", "Rotterdam", tool="track_order"),
    Exchange(
        "tool",
        "any update on it?",
        "Rotterdam",
        before=("I ordered a lamp last week, order number 58213", "Thanks, I have noted the number."),
        tool="track_order",
    ),
    Exchange(
        "tool",
        "Wie warm ist es heute in Graz?",
        r"17.*(Grad|Regen)|(beträgt|ist|sind) .*17",
        tool="get_weather",
    ),
    Exchange("tool", "¿dónde está mi pedido 58213?", "(está|encuentra) .*R[oó]tt?erdam", tool="track_order"),
    Exchange("tool", "上海今天天气怎么样？", "17.*雨|雨.*17", tool="get_weather"),
    Exchange("no tool", "thanks, bye!", "welcome|bye|take care|great day"),
    Exchange("no tool", "whats 15% of 80", r"\b12\b"),
    Exchange("no tool", "how do you say 'the weather is nice' in French?", "il fait beau|le temps est"),
    Exchange("no tool", "Qual è la capitale dell'Australia?", "(è|capitale) .*Canberra|^Canberra"),
    Exchange("no tool", "Quantos dias tem um ano bissexto?", "366 dias"),
    Exchange("file", "how much is the deposit?", "1,?880", file=_LEASE),
    Exchange("file", "can i get a dog?", r"\bno\b|not allowed|cannot|can't", wrong=r"\byes\b", file=_LEASE),
    Exchange("file", "Wie lang ist die Kündigungsfrist?", "(11|elf) Wochen", file=_LEASE),
    Exchange("file", "¿qué hay de comer el miércoles?", "paella", wrong="lentejas|Wednesday", file=_MENU),
    Exchange("file", "测试是谁负责？", "王芳", wrong="35万", file=_MINUTES),
]
