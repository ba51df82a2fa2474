import random

import pytest

from memory.key_info.capture.reader import MAX_FACTS_A_TEXT, Capture
from memory.key_info.capture.secrets import mask_cards


def captured(text, question=None, phrases=()):
    values = Capture(phrases).in_message(text, question)
    return [f"{each.key}={text[each.start : each.end]}" for each in values]


GIVEN = {
    "Order 88213 fails: 2025-03-03 10:00:01 ERROR no ticket 55512": ["order number=88213"],
    "I rang at 10:30:15 about order 88213": ["order number=88213"],
    "My order number is 88213.": ["order number=88213"],
    "Where is order #A-1029? It is 3 days late and cost $40.": ["order number=A-1029"],
    "Hi, I'm writing about order 55821, placed on 2024-03-02": ["order number=55821"],
    "Order 55512 may be late": ["order number=55512"],
    "My password is not working for account 55512": ["account number=55512"],
    "帮我查下88213这个订单": ["订单号=88213"],
    "order 4471 took 12 days": ["order number=4471"],
    "Order ID: 112-4433221-9988776": ["order number=112-4433221-9988776"],
    "88213 is my order number": ["order number=88213"],
    "Orders 88213 and 90417 never came, and I paid 300.": ["order number=88213", "order number=90417"],
    "The order number for the lamp is ZX-81920": ["order number=ZX-81920"],
    "my acct no. 00412 please": ["account number=00412"],
    "my savings account ending in 9234": ["savings account number=9234"],
    "booking ref kl 48 b 2 thanks": ["booking number=kl 48 b 2"],
    "The confirmation code is XKQJPL.": ["confirmation number=XKQJPL"],
    "Tracking number 1Z999AA10123456784 shows nothing": ["tracking number=1Z999AA10123456784"],
    "tracking: 9400 1000 0000 0000 0000 00": ["tracking number=9400 1000 0000 0000 0000 00"],
    "My IBAN is DE89 3704 0044 0532 0130 00.": ["iban=DE89 3704 0044 0532 0130 00"],
    "my frequent flyer number is 4471 and my customer ID is C-2291": [
        "frequent flyer number=4471",
        "customer id=C-2291",
    ],
    "Our ref: AB-99231": ["reference number=AB-99231"],
    "my locker code is AB-99231": ["locker code=AB-99231"],
    "Write to ada.l+shop@mail.example.co.uk.": ["email=ada.l+shop@mail.example.co.uk"],
    "My phone is (415) 555-0134 and my work phone is +44 20 7946 0958": [
        "phone=(415) 555-0134",
        "phone=+44 20 7946 0958",
    ],
    "Call me on 07700 900123 after 5 pm": ["phone=07700 900123"],
    "My number is 4155550134": ["phone=4155550134"],
    "My wife's phone number is 415-555-0199": ["phone=415-555-0199"],
    "I forgot my password, and my order number is 88213": ["order number=88213"],
    "My password is hunter22 and my order number is 88213": ["order number=88213"],
    "我的订单号是88213，花了300元。": ["订单号=88213"],
    "订单号：ＡＢ１２３４５": ["订单号=ＡＢ１２３４５"],
    "快递单号SF1234567890还没到": ["快递单号=SF1234567890"],
    "我的手机号是13812345678，邮箱是li@example.cn谢谢": ["电话=13812345678", "邮箱=li@example.cn"],
    "我的訂單號是88213，手機號碼是0912345678": ["订单号=88213", "电话=0912345678"],
    "有事打13812345678找我": ["电话=13812345678"],
    "Remember that my order number is 88213": ["order number=88213"],
    "Order no.: 88213": ["order number=88213"],
    "My order (88213) is late": ["order number=88213"],
    "My policy no. is POL/2023/001234": ["policy number=POL/2023/001234"],
    "order 88213 re-sent": ["order number=88213"],
    "order 88213 2nd time": ["order number=88213"],
    "My sister's work email is s@x.org": ["email=s@x.org"],
    "请把我的邮箱改成li@example.cn": ["邮箱=li@example.cn"],
    "草原酒店的电话是010-12345678": ["电话=010-12345678"],
    "My address is Flat 3, 12 Elm St, phone 415-555-0134": [
        "phone=415-555-0134",
    ],
    "My address is wrong on order 88213": ["order number=88213"],
    "I need a password reset link sent to ada@x.org": ["email=ada@x.org"],
    "I forgot my password and my order number is 88213": ["order number=88213"],
}

NOTHING = [
    "My name is Ada Lovelace, and my address is 12 Elm St. Remember that I hate olives.",
    "INFO request id=8f3a2b1c user_id=10023 order_id=88213",
    "See:\n2025-03-03 10:00:01 order 55512 failed\n[10:00:02] mail to bo@x.org\nWARN call +44 20 7946 0958",
    'bo@x.org [03/Mar/2025:10:00:01] "GET /"\ncy@x.org [03/Mar/2025:10:00:02] "GET /"',
    "03.03.2025 10:00 login bo@x.org\nnginx [error] order 55512",
    '{"order": 55512, "email": "bo@x.org"}',
    "From: Bo <bo@x.org>\nTo: cy@x.org\n\n> My phone is 415-555-0134",
    "Hello! Thanks, that is all for today.",
    "I want to order 2000 pens at $1500 each by 12/03/2025, around 14:30.",
    "I need to order 250 chairs",
    "The ticket is 1250 dollars and the booking is 2025-03-12",
    "My account has 25000 in it. The invoice was $4,120.50.",
    "The invoice is 4120.50",
    "a reservation for 4 people on March 12th at 7pm",
    "in order to reach 10432 users",
    "The number of guests is 1200",
    "I get error code 50012 on line number 1043",
    "My flight is 1130 am",
    "git clone git@example.com:ada/engine.git or https://ada@example.com/x",
    "Use color #112233 with UTF-8, SHA-256 and RFC-6749",
    "I bought an RTX4090",
    "iPhone 15",
    "20250312",
    "150000",
    "4821",
    "人均消费100-150元，评分4.5分以上，订单3个。",
    "Do you remember that trip to Rome?",
    "I remember that it rained.",
    "Remember that time we got lost?",
    "你记住了吗？",
    "logo@2x.png is missing",
    "ssh -p 22 root@server.example.com",
    "scp a.txt ada@host.example.com:/tmp",
    "I work at google dot com",
    "2025-03-03 10:00:00 +0000 1234 lat +37.774929",
    "const id = 1234567;",
    "My order number is not 88213 or 88214",
]

UNKNOWN_PURPOSE = [
    "Mein Passwort ist AB-99231",
    "Der Code ist AB-99231",
    "mon code secret est AB-99231",
    "geheimer code: AB-99231",
    "mi contraseña es XK482913",
    "minha senha no banco: AB-99231",
    "Мой пароль AB-99231",
    "パスワードは AB-99231 です",
    "号码是AB99231",
    "AB-99231",
    "the code is AB-99231",
    "I was charged twice for ORD-2024-88213 last week",
    "Any news on #88213?",
]

SECRETS = [
    "my card number is 4111 1111 1111 1111",
    "my account number is 4111111111111111",
    "credit card account number 8901",
    "card no 1234 5678 1234 5678",
    "4111-1111-1111-1111",
    "Remember that my password is correct horse battery",
    "Remember that the wifi password for the office is Tr0ub4dor",
    "remember that hunter22 is my password",
    "Remember my PIN 4821",
    "Please remember that my Visa is 4111 1111 1111 1111",
    "my verification code is 482913",
    "my ssn number is 078-05-1120",
    "请记住我的密码是abc12345",
    "請記住我的密碼是abc12345",
    "记住我的wifi密码abcdefg",
    "Remember that I use swordfish as my password",
    "Remember that my password reset to hunter2",
    "Remember that DB_PWD=hunter",
    "Remember that my api-key is abc123xyz",
    "Remember that my GitHub token is abc123xyz",
    "Remember that I use sk-proj-abc123def456ghi789jkl",
    "Remember that the db is postgres://admin:s3cret@db.example.com/prod",
    "the sms code is 482913",
    "078-05-1120",
    "我的银行卡号是6222021234567890123",
]


@pytest.mark.parametrize("text", GIVEN)
def test_what_is_given_as_such_is_kept(text):
    assert captured(text) == GIVEN[text]


@pytest.mark.parametrize("text", NOTHING + UNKNOWN_PURPOSE + SECRETS)
def test_small_talk_measures_unexplained_codes_and_secrets_are_not(text):
    assert captured(text) == []


@pytest.mark.parametrize(
    ("question", "answer", "expected"),
    [
        ("What is your order number?", "88213", ["order number=88213"]),
        (
            "Sorry about that. Could you give me the order ID?",
            "Sure, it's 88213. Thanks!",
            ["order number=88213"],
        ),
        ("Which order was it?", "88213", ["order number=88213"]),
        ("What is your order number?", "I think it's 88213 but I am not sure", ["order number=88213"]),
        ("Your name and booking number, please.", "Ada Lovelace, kl48b2", ["booking number=kl48b2"]),
        ("What's the best number to reach you?", "415 555 0134", ["phone=415 555 0134"]),
        ("请问您的订单号是多少？", "88213", ["订单号=88213"]),
        ("請問您的訂單號是多少？", "88213", ["订单号=88213"]),
        ("請提供您帳戶的驗證碼", "482913", []),
        ("What is your confirmation code?", "XKQJPL", ["confirmation number=XKQJPL"]),
        ("What is your confirmation code?", "SORRY", []),
        (None, "kl 48 b 2", []),
        ("What is your booking number?", "Yes, the number is KL48B2", ["booking number=KL48B2"]),
        ("What is the code?", "AB-99231", []),
        ("What is your order number?", "Mein Passwort ist AB-99231", []),
        ("How many would you like to order?", "1250", []),
        ("What is the amount of the invoice?", "412345", []),
        ("What is your order number?", "I ordered it 3 days ago", []),
        ("Your order number is on the receipt. Anything else?", "100", []),
        ("What is the PIN of your account?", "482913", []),
        ("Please type your password.", "xk42qz19", []),
        ("Enter the 6-digit code.", "482913", []),
        ("Please enter the code we texted to your phone", "482913", []),
        ("What is your card number?", "the number is 412345678", []),
    ],
)
def test_a_bare_answer_means_what_was_asked(question, answer, expected):
    assert captured(answer, question) == expected


def test_key_phrases_give_a_value_or_their_sentence():
    text = "Our Plan is Gold. What is the plan? We may cancel in May. The planet is big. 预算是五千元。"
    assert captured(text, phrases=["plan", "cancel", "预算", " "]) == [
        "plan=Gold",
        "cancel=We may cancel in May",
        "预算=五千元",
    ]


@pytest.mark.parametrize("phrase", ["预算", "預算"])
@pytest.mark.parametrize("text", ["预算是五萬元。", "預算是五萬元。"])
def test_a_key_phrase_is_found_in_either_chinese_script(phrase, text):
    assert captured(text, phrases=[phrase]) == [f"{phrase}=五萬元"]


def test_a_paste_gives_a_bounded_number_of_facts():
    assert len(captured(" ".join(f"user{n}@example.com" for n in range(5000)))) == MAX_FACTS_A_TEXT


def test_both_ends_of_a_very_long_text_are_read():
    prose = "So it goes on. " * 5000
    text = f"{prose}Order 88213. {prose * 10}Order 90417. {prose}"
    assert captured(text) == ["order number=88213", "order number=90417"]


def test_any_text_gives_values_that_lie_inside_it():
    rng = random.Random(0)
    words = " ".join([*GIVEN, *NOTHING, *SECRETS]).split() + list("\n\t(#@+İß١²")
    capture = Capture(["plan", "(", "预算"])
    for _ in range(2000):
        text, question = (rng.choice(["", " "]).join(rng.choices(words, k=rng.randrange(14))) for _ in "ab")
        for found in capture.in_message(text, question):
            assert 0 <= found.start < found.end <= len(text)
            assert "4111111111111111" not in text[found.start : found.end].split()


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("Pay with 4111 1111 1111 1111.", "Pay with **** **** **** 1111."),
        ("4111-1111-1111-1111 123 12/27", "****-****-****-1111 123 12/27"),
        ("in 2024 5555 5555 5555 4444", "in 2024 **** **** **** 4444"),
        ("amex 3782 822463 10005, visa 4012888888881881", "amex **** ****** *0005, visa ************1881"),
        ("卡号６２０００００００００００００５", "卡号************０００５"),
        ("卡号6200000000000005。", "卡号************0005。"),
        ("4111 1111 1111 1112 fails its check digit", None),
        ("9400100000000000000000 is too long, and 415-555-0134 too short", None),
    ],
)
def test_cards_are_masked_and_other_numbers_are_not(text, masked):
    assert mask_cards(text) == (masked or text)
    assert mask_cards(mask_cards(text)) == mask_cards(text)
