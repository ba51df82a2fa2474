"""Small picture files, and the pictures that a model's server was sent."""

import base64
from io import BytesIO

from PIL import Image

RED, GREEN, BLUE = (255, 0, 0), (0, 255, 0), (0, 0, 255)


def picture(colour=RED, size=(64, 48), format="PNG", mode="RGB", **options):
    """Return the file of a picture in one colour."""
    Image.new(mode, size, colour).save(file := BytesIO(), format, **options)
    return file.getvalue()


def image_part(data):
    """Return a file, or an address, as a part of a message in OpenAI's format."""
    url = data if isinstance(data, str) else f"data:image/png;base64,{base64.b64encode(data).decode()}"
    return {"type": "image_url", "image_url": {"url": url}}


def urls_sent(body):
    parts = (
        part for each in body["messages"] if isinstance(each.get("content"), list) for part in each["content"]
    )
    return [part["image_url"]["url"] for part in parts if part["type"] == "image_url"]


def pictures_sent(body):
    """Return the pictures that a request holds as data, opened."""
    encoded = (url.partition(",")[2] for url in urls_sent(body) if url.startswith("data:"))
    return [Image.open(BytesIO(base64.b64decode(each))) for each in encoded]


def colours_sent(body):
    return [each.convert("RGB").getpixel((0, 0)) for each in pictures_sent(body)]


def tokens_of_pictures(body):
    """Count the pictures of a request as Anthropic documents it."""
    return sum(each.width * each.height // 750 for each in pictures_sent(body))
