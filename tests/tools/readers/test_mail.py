import struct
from email.message import EmailMessage

import pytest
from compressed_rtf import compress

from memory.errors import InvalidInput
from tests.support.files import PdfPage, outline_of, pdf
from tests.support.office import compound_file
from tools.readers import limits
from tools.readers.formats import format_of, read
from tools.readers.mail import message


def mail(subject, body="Hello.", **files):
    written = EmailMessage()
    written["Subject"] = subject
    written.set_content(body, cte="base64")
    for name, data in files.items():
        kind = {"maintype": "application", "subtype": "octet-stream"} if isinstance(data, bytes) else {}
        written.add_attachment(data, filename=name.replace("_", "."), **kind)
    return written


def sections(content):
    return {
        each.title: content.text[each.start : each.end].split("\n\n", 1)[1].strip()
        for each in content.outline
    }


def test_headers_are_decoded_and_the_richest_body_is_read_once():
    written = mail("Lieferung für Köln", "Plain version.")
    written["From"], written["To"] = "Zoë <zoe@example.org>", "ada@example.org"
    written["Date"] = "Tue, 05 Mar 2024 14:30:00 +0100"
    written.add_alternative("<p>Pay <s>900</s> 750 €.</p><footer>Due on Friday.</footer>", subtype="html")
    written.get_payload(1).add_related(b"\x89PNG\r\n", "image", "png", cid="<logo>")
    data = written.as_bytes()

    content = read(format_of("saved", data), data)
    assert content.title == "Lieferung für Köln"
    assert content.text.split("\n\n") == [
        "Subject: Lieferung für Köln",
        "From: Zoë <zoe@example.org>\nTo: ada@example.org\nDate: Tuesday, 2024-03-05 14:30 +0100",
        "Pay ~~900~~ 750 €.",
        "Due on Friday.",
    ]


@pytest.mark.parametrize(
    ("kind", "body", "text"),
    [
        ("text/plain; charset=iso-8859-1", b"\x93Pay\x94 5 \x80", "“Pay” 5 €"),
        ("text/plain; charset=us-ascii", "Grüße aus Köln".encode(), "Grüße aus Köln"),
        ("text/plain; charset=unknown", b"Pay", "Pay"),
        ("text/html; charset=gbk", "<meta charset=gbk><p>退款".encode("gbk"), "退款"),
        ("text/plain; format=flowed", b"Pay on \r\nFriday\r\n-- \r\nAda", "Pay on Friday\n-- \nAda"),
        ("multipart/mixed; boundary=lost", b"Pay", "Pay"),
    ],
)
def test_a_body_is_read_whatever_its_headers_claim(kind, body, text):
    data = f"To: <ada@\r\nDate: soon\r\nContent-Type: {kind}\r\n\r\n".encode() + body
    assert read("eml", data).text == f"Subject: (none)\n\nTo: <ada@\nDate: soon\n\n{text}"


def test_attachments_are_sections_and_an_unreadable_one_is_named_with_the_cause():
    written = mail(
        "Papers",
        terms_md=b"# Fees\n\nIt costs 750.",
        locked_pdf=pdf(PdfPage().add("Secret"), locked=True),
        cut_xlsx=b"PK\x03\x04",
        earlier_eml=mail("Offer", stock_csv=b"Item;Count\nNuts;3\n"),
    )
    content = read("eml", written.as_bytes())
    assert outline_of(content) == [
        (1, "Subject: Papers"),
        (1, "Attachment: terms.md"),
        (2, "Fees"),
        (1, "Attachment: locked.pdf"),
        (1, "Attachment: cut.xlsx"),
        (1, "Attachment: earlier.eml"),
        (2, "Subject: Offer"),
        (2, "Attachment: stock.csv"),
    ]
    texts = sections(content)
    assert texts["Fees"] == "It costs 750."
    assert texts["Attachment: stock.csv"] == "Item | Count\nNuts | 3"
    assert "encrypted" in texts["Attachment: locked.pdf"]
    assert "damaged" in texts["Attachment: cut.xlsx"]


def test_nesting_size_and_number_of_attachments_are_bounded(monkeypatch):
    monkeypatch.setattr(limits, "TEXT_CHARS", 110_000)
    monkeypatch.setattr(message, "MAX_ATTACHMENTS", 3)
    inner = mail("Innermost")
    for _ in range(message.MAX_DEPTH):
        inner = mail("Fwd", inner_eml=inner.as_bytes())
    written = mail("All", a_txt=b"word " * 1200, b_txt=b"word " * 1200, c_eml=inner, d_txt=b"last")

    texts = sections(read("eml", written.as_bytes()))
    assert texts["Attachment: a.txt"].startswith("word")
    assert "over 110,000 characters" in texts["Attachment: b.txt"]
    assert "more than 5 mails" in texts["Attachment: c.eml"] and "Subject: Innermost" not in texts
    assert "d.txt" in texts["Further attachments"]


@pytest.mark.parametrize(
    ("data", "code"),
    [
        (b"Content-Type: application/pkcs7-mime; smime-type=enveloped-data\n\nMIAG", "encrypted_document"),
        (bytes(range(256)), "damaged_document"),
        (b"MIME-Version: 1.0\n\n", "empty_document"),
    ],
    ids=["encrypted", "no mail", "blank"],
)
def test_an_unreadable_mail_names_the_cause(data, code):
    with pytest.raises(InvalidInput) as refusal:
        read("eml", data)
    assert refusal.value.code == code


def outlook_storage(header_bytes, properties, **below):
    """Return a storage of an MSG file, given its properties by their ids."""
    table, streams = bytes(header_bytes), {}
    for id, value in properties.items():
        kind = {int: 3, str: 0x1F, bytes: 0x102}[type(value)]
        table += struct.pack("<HH4xq", kind, id, value if kind == 3 else 0)
        if kind != 3:
            streams[f"__substg1.0_{id:04X}{kind:04X}"] = value.encode("utf-16-le") if kind == 0x1F else value
    for name, storages in below.items():
        streams |= {f"__{name}_version1.0_#{index:08X}": each for index, each in enumerate(storages)}
    return {"__properties_version1.0": table, **streams}


def test_an_outlook_mail_is_read_with_its_files_and_enclosed_mails():
    enclosed = outlook_storage(24, {0x37: "Offer", 0x1013: "<p>10<sup>6</sup> €".encode(), 0x3FDE: 65001})
    root = outlook_storage(
        32,
        {0x37: "Papers", 0xC1A: "Zoë", 0xC1F: "/O=EXCHANGE/CN=ZOE", 0x1000: "See\r\nbelow."},
        recip=[outlook_storage(8, {0x3001: "Ada", 0x39FE: "ada@example.org", 0xC15: 2})],
        attach=[
            outlook_storage(8, {0x3707: "stock.csv", 0x3701: b"Item,Count\nNuts,3\n"}),
            outlook_storage(8, {0x3001: "Offer"}) | {"__substg1.0_3701000D": enclosed},
        ],
    )
    assert sections(read("msg", compound_file(root))) == {
        "Subject: Papers": "From: Zoë\nCc: Ada <ada@example.org>\n\nSee\nbelow.",
        "Attachment: stock.csv": "Item | Count\nNuts | 3",
        "Attachment: Offer": "Subject: Offer\n\n10⁶ €",
        "Subject: Offer": "10⁶ €",
    }


@pytest.mark.parametrize(
    ("compressed", "text"),
    [
        (
            compress(
                rb"{\rtf1\ansi\fromhtml1{\fonttbl{\f1\fcharset204 Arial;}}{\*\htmltag64 <p>}"
                rb"\htmlrtf{\strike\htmlrtf0{\*\htmltag84 <s>}900{\*\htmltag92 </s>}\htmlrtf}\htmlrtf0 750 "
                rb"{\*\htmltag84 &amp;}\htmlrtf &\htmlrtf0  <b> \u-10179 ?\u-8694 ? {\f1 \'e4\'e0}}"
            ),
            "~~900~~750 & <b> 😊 да",
        ),
        (compress(rb"{\rtf1\ansi {\strike 900}750}"), "~~900~~750"),
        (b"damaged", "900750"),
    ],
    ids=["HTML", "rich text", "damaged"],
)
def test_an_outlook_body_keeps_the_formatting_that_only_its_rtf_has(compressed, text):
    root = outlook_storage(32, {0x37: "Fee", 0x1000: "900750", 0x1009: compressed})
    assert read("msg", compound_file(root)).text == f"Subject: Fee\n\n{text}"


@pytest.mark.parametrize("filename", ["inbox", "inbox.mbox", "inbox.txt"])
def test_each_mail_of_a_mailbox_is_decoded(filename):
    mail = b"From ada@example.org Tue Jan  5 10:00:00 2027\nMIME-Version: 1.0\nSubject: %d\n"
    data = b"".join(
        mail % number + b"Content-Transfer-Encoding: base64 \n\nTnV0cw==\n\n" for number in (1, 2)
    )
    text = read(format_of(filename, data), data).text
    assert text == "Mail 1\n\nSubject: 1\n\nNuts\n\nMail 2\n\nSubject: 2\n\nNuts"
