import io
from datetime import date

import pptx
import pytest
from lxml import etree
from PIL import Image
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE

from tests.support.files import outline_of
from tools.readers.formats import read

_EQUATION = """<AlternateContent xmlns="http://schemas.openxmlformats.org/markup-compatibility/2006"><Choice>
    <p:sp xmlns:p="http://schemas.openxmlformats.org/presentationml/2006/main"
        xmlns:a="http://schemas.openxmlformats.org/drawingml/2006/main"
        xmlns:m="http://schemas.openxmlformats.org/officeDocument/2006/math">
    <p:nvSpPr><p:cNvPr id="9" name="e"/><p:cNvSpPr/><p:nvPr/></p:nvSpPr><p:spPr/>
    <p:txBody><a:p><m xmlns="a14">
    <m:oMath><m:f><m:num><m:r><m:t>1</m:t></m:r></m:num><m:den><m:r><m:t>3</m:t></m:r></m:den></m:f></m:oMath>
    </m></a:p></p:txBody></p:sp></Choice><Fallback/></AlternateContent>"""


@pytest.fixture(scope="module")
def deck():
    slides = (file := pptx.Presentation()).slides

    def add(layout, title=None):
        slide = slides.add_slide(file.slide_layouts[layout])
        if title:
            slide.shapes.title.text = title
        return slide

    plan = add(1, "Plan\vfor May")
    first = plan.placeholders[1].text_frame.paragraphs[0]
    for text, attributes in (("900", {"strike": "sngStrike"}), (" 750 m", {}), ("2", {"baseline": "30000"})):
        (run := first.add_run()).text = text
        run.font._element.attrib.update(attributes)
    for text in ("Sign", "Move"):
        (item := plan.placeholders[1].text_frame.add_paragraph()).text = text
        item.level = 1
        etree.SubElement(item._pPr, item._pPr.tag.replace("pPr", "buAutoNum"), type="alphaLcParenR")
    plan.notes_slide.notes_text_frame.text = "Mention the deposit."

    cards = add(6)
    cards.element.set("show", "0")
    group = cards.shapes.add_group_shape().shapes
    for text, left, top in (("Later", 500, 0), ("Now", 0, 0), ("Pack", 0, 110), ("Unpack", 500, 110)):
        group.add_textbox(left, top, 300, 100).text = text

    figures = add(5, "Figures").shapes
    table = figures.add_table(3, 2, 0, 0, 900, 300).table
    for cell, text in zip(table.iter_cells(), ("Region", "Units", "North", "3", "", "4"), strict=True):
        cell.text = text
    table.cell(1, 0).merge(table.cell(2, 0))
    data = CategoryChartData(number_format="0.0%")
    data.categories = [date(2024, 3, 5), date(2024, 4, 5)]
    data.add_series("Returns", [0.075, None])
    data.add_series("Late", [0.1, 0.2])
    chart = figures.add_chart(XL_CHART_TYPE.LINE, 0, 400, 900, 300, data).chart
    chart.chart_title.text_frame.text = "Rates"

    Image.new("1", (2, 2)).save(picture := io.BytesIO(), "PNG")
    add(6).shapes.add_picture(picture, 0, 0)
    add(5, "Share").shapes.element.append(etree.fromstring(_EQUATION))
    file.save(saved := io.BytesIO())
    return read("pptx", saved.getvalue())


def page(deck, number):
    return deck.text[slice(*[*deck.page_starts, None][number - 1 : number + 1])].strip().split("\n\n")[1:]


def test_each_slide_is_a_page_under_its_title(deck):
    titles = ["Plan for May", "Slide 2 (hidden slide)", "Figures", "Slide 4", "Share"]
    assert outline_of(deck) == [(1, title) for title in titles]
    assert [section.page for section in deck.outline] == [1, 2, 3, 4, 5]
    assert deck.unread_pages == [4]


def test_formatting_numbers_notes_and_equations_are_kept(deck):
    assert page(deck, 1) == ["- ~~900~~ 750 m²\na) Sign\nb) Move", "Speaker notes:", "Mention the deposit."]
    assert page(deck, 5) == ["1/3"]


def test_a_label_stays_with_the_text_below_it(deck):
    assert page(deck, 2) == ["Now", "Pack", "Later", "Unpack"]


def test_tables_and_the_data_of_charts_become_rows(deck):
    assert page(deck, 3) == [
        "Region | Units\nNorth | 3\nNorth | 4",
        "Chart: Rates",
        "Category | Returns | Late\n2024-03-05 | 7.5% | 10.0%\n2024-04-05 |  | 20.0%",
    ]


def test_shapes_that_are_hidden_or_lie_off_the_slide_are_left_out():
    deck, file = pptx.Presentation(), io.BytesIO()
    shapes = deck.slides.add_slide(deck.slide_layouts[6]).shapes
    for text, left in (("Left", -2000), ("Right", deck.slide_width), ("Half shown", -500), ("Hidden", 0)):
        shapes.add_textbox(left, 0, 1000, 1000).text = text
    shapes[3].element.find("*/{*}cNvPr").set("hidden", "1")
    deck.save(file)
    assert read("pptx", file.getvalue()).text == "Slide 1\n\nHalf shown"
