import pytest

from tools.routing.router import route

STUDY = "We enrolled 41 patients. The patients had coughs. " + "A duck swam by. " * 5
QUESTIONS = {
    "look_up": [
        "How many days does a refund take?",
        "How many patients were enrolled?",
        "How many items can I return?",
        "How many moons does Jupiter have?",
        "How often should the filter be changed?",
        "How many times can a code be used?",
        "What is the main cause of fever?",
        "How did the team develop the vaccine?",
        "What does the summary field contain?",
        "Which list does the server check?",
        "Will you collect my data? If yes, how?",
        "List three benefits.",
        "List price of the widget?",
        "Does the customer have to name every subcontractor?",
        "How many users does the contract allow?",
        "How often does maintenance occur under this contract?",
        "What is the number of the invoice?",
        "Tell me all you know.",
        "退款需要幾個工作天？",
        "这本小说有几章？",
        "退款需要多少个工作日？",
        "这座桥有多少个桥墩？",
        "他是哪一年出生的？",
    ],
    "summary": [
        "Summarise this",
        "Can you summarize the whole report for a busy reader?",
        "Give me a short summary.",
        "What is this paper about?",
        "What are the main points?",
        "tl;dr",
        "Summarize the document's main argument.",
        "Summarise the attached",
        "Summarise the lease",
        "Write a one-page summary",
        "Explain this document in plain English",
        "請總結這份合約",
        "這篇文章的重點是什麼？",
        "请总结一下这份文档",
        "这篇文章主要讲了什么？",
    ],
    "count": [
        "How many objections does this 300-page paper raise?",
        "How many tickets are about a late card?",
        "How many customers complained about fees?",
        "How many ducks are there?",
        "Count the warnings.",
        "Give me a count of the open tickets",
        "Number of complaints about delivery?",
        "文中提到了幾個案例？",
        "有多少筆投訴？",
        "How many times did a customer ask for a refund?",
        "文中提到了多少个案例？",
        "有多少条工单是关于退款的？",
    ],
    "list": [
        "List all the error codes.",
        "Enumerate the threats.",
        "What are all the grant types?",
        "Make a list of the action items",
        "Pull out all the dates",
        "Which sections mention liability?",
        "列出所有的处罚措施",
        "請列出乙方的義務",
    ],
    "occurrences": [
        'How often does "scope" occur?',
        "How many times is PKCE mentioned?",
        "“平台”出现了几次？",
    ],
    "key_information": ["Extract the key information from this report.", "提取关键信息", "提取關鍵資訊"],
    "contradictions": [
        "Are there any contradictions?",
        "Does it contradict itself?",
        "文中有没有前后矛盾？",
        "有沒有前後矛盾？",
        "Do any clauses conflict?",
    ],
    "topic": [
        "Summarize the discussion about the remote's price.",
        "Tell me everything it says about security.",
        "总结一下关于押金的规定",
    ],
    "development": [
        "How does her view change over time?",
        "Trace how the plan grew.",
        "主人公的想法是如何变化的？",
    ],
    "compound": [
        "What is the fee for a late payment, and who may waive it in a dispute?",
        "How many more tickets are about cards than about loans?",
        "Compare the two grants.",
        "How do the two agreements differ?",
        "对比两种方案的成本",
        "這兩份合約有什麼區別？",
    ],
}


@pytest.mark.parametrize("intent", QUESTIONS)
def test_the_router(intent):
    routed = {question: route(question, [STUDY]).intent for question in QUESTIONS[intent]}
    assert routed == dict.fromkeys(QUESTIONS[intent], intent)


@pytest.mark.parametrize(
    ("question", "phrase"),
    [
        ('Count how many times "shall" appears', "shall"),
        ("Count the word shall", "shall"),
        ('How many instances of "shall" are there?', "shall"),
        ("How many times does the contract use the word shall in total?", "shall"),
        ("How many times does it mention Acme in the agreement?", "Acme"),
        ("How often does ‘Buyer’s risk’ occur?", "Buyer’s risk"),
        ("中国出现了几次？", "中国"),
        ("文中“阿里巴巴”出现了多少次", "阿里巴巴"),
        ("“合同中止”一共出现了几次？", "合同中止"),
        ("請問這份合約裡違約金出現了幾次？", "違約金"),
        ("「押金」出現的次數是多少？", "押金"),
    ],
)
def test_the_words_to_count(question, phrase):
    assert route(question).phrase == phrase
