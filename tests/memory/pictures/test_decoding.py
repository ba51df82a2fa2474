"""What becomes of a picture's file on its way to a model."""

import random
from io import BytesIO

import pytest
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from memory.errors import InvalidInput, TooLarge
from memory.pictures.decoding import FORMATS, decode_picture, scaled_to
from tests.support.pictures import BLUE, RED, picture

ORIENTATION, GPS = 0x0112, 0x8825


def opened(decoded):
    return Image.open(BytesIO(decoded.data))


@pytest.mark.parametrize("format", FORMATS)
def test_every_format_becomes_jpeg_or_png(format):
    decoded = decode_picture(picture(format=format))

    assert decoded.media_type == Image.MIME[opened(decoded).format] in ("image/jpeg", "image/png")
    assert opened(decoded).getpixel((9, 9)) == pytest.approx(RED, abs=8)


def test_a_photo_is_turned_upright_and_scaled_and_loses_its_location():
    photo, exif = Image.new("RGB", (2400, 1200), RED), Image.Exif()
    photo.paste(BLUE, (0, 0, 1200, 1200))
    exif[ORIENTATION], exif[GPS] = 6, {27: "Harbour Street"}
    photo.save(file := BytesIO(), "JPEG", exif=exif, comment="Harbour Street")

    decoded = decode_picture(file.getvalue())

    assert opened(decoded).size == (decoded.width, decoded.height)
    assert 1400 < decoded.height == pytest.approx(2 * decoded.width, abs=1) and decoded.tokens <= 1600
    assert opened(decoded).getpixel((decoded.width - 9, 9)) == pytest.approx(BLUE, abs=8)
    assert b"Harbour" in file.getvalue() and b"Harbour" not in decoded.data and not opened(decoded).getexif()


def test_only_a_file_without_metadata_is_passed_on_as_it_is():
    (info := PngInfo()).add_text("Location", "Harbour Street")

    assert b"Harbour" not in decode_picture(picture(pnginfo=info)).data
    for plain in (picture(), picture(format="JPEG")):
        assert decode_picture(plain).data == plain
        assert b"Harbour" not in decode_picture(plain + b"Harbour Street" + plain).data


@pytest.mark.parametrize(
    ("file", "colour"),
    [
        (picture((0, 0, 0, 0), mode="RGBA"), (255, 255, 255)),
        (picture(2**15, mode="I;16"), (128, 128, 128)),
        (picture((0, 255, 255, 0), format="JPEG", mode="CMYK"), RED),
    ],
    ids=["transparent", "16 bits", "CMYK"],
)
def test_unusual_colours_look_as_they_would_on_a_page(file, colour):
    assert opened(decode_picture(file)).getpixel((9, 9)) == pytest.approx(colour, abs=8)


def test_any_shape_is_scaled_into_any_allowance():
    chance = random.Random(1)
    for size in [
        (1, 4000),
        (3000, 2),
        *((chance.randint(1, 1400), chance.randint(1, 1400)) for _ in range(4)),
    ]:
        allowance = chance.randint(300, 900)
        scaled = scaled_to(decode_picture(picture(size=size, format="JPEG")), allowance)
        assert scaled.width * scaled.height / 750 <= scaled.tokens <= allowance
        assert max(opened(scaled).size) <= 1568


def test_a_damaged_file_gets_a_clear_error_or_is_read():
    chance, codes = random.Random(2), set()
    for format in FORMATS * 15:
        file = bytearray(picture(format=format))
        file[chance.randrange(len(file))] = chance.randrange(256)
        try:
            decode_picture(bytes(file[: chance.choice([len(file), len(file) // 2])]))
        except (InvalidInput, TooLarge) as error:
            codes.add(error.code)
    assert {"damaged_picture", "unsupported_format"} <= codes


def test_too_many_pixels_are_refused():
    with pytest.raises(TooLarge, match="million pixels"):
        decode_picture(picture(0, (9000, 8000), mode="1"))
