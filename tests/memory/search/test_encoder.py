import pytest

from memory.search.encoder import load_encoder
from memory.search.units import encode_unit
from tests.support.encoders import default_encoder, toy_encoder


async def test_the_default_encoder_reads_the_main_scripts():
    encoder = await default_encoder()
    texts = [
        "Où est le café?",
        "我的 iPhone 坏了",
        "Где мой заказ?",
        "안녕하세요",
        "मेरा ऑर्डर कहाँ है",
        "สวัสดีครับ",
    ]
    assert all(map(encoder.reads, [*texts, "أين طلبي", "コーヒーをください", "Tôi ở đâu"]))
    assert not any(map(encoder.reads, ["12345", "😀"]))


async def test_an_english_encoder_is_trusted_only_with_its_script(tmp_path):
    encoder = await toy_encoder(tmp_path / "toy", ["dog cat д 안"])
    assert all(map(encoder.reads, ["Où est le café?", "My friend 李 moved to Beijing"]))
    assert not any(
        map(encoder.reads, ["中国", "我的 iPhone 坏了", "Где мой заказ?", "안녕하세요", "12345", "😀"])
    )


async def test_a_multilingual_vocabulary_is_trusted_with_its_scripts(tmp_path):
    encoder = await toy_encoder(tmp_path / "toy", ["dog 狗 собака"])
    assert all(map(encoder.reads, ["dog", "我的狗", "моя собака"]))


@pytest.mark.parametrize("dimensions", [32, 1024])
async def test_vectors_of_any_width_take_48_bytes_a_token(tmp_path, dimensions):
    encoder = await toy_encoder(tmp_path / "toy", ["dog"], dimensions)
    assert len(encode_unit(encoder, "one small dog")[1]) == 3 * 48


async def test_an_encoder_that_cannot_be_loaded_is_reported(tmp_path, caplog):
    assert await load_encoder("none") is None
    assert not caplog.text
    assert await load_encoder(str(tmp_path)) is None
    assert "keywords only: found no tokenizer.json" in caplog.text
    await toy_encoder(tmp_path / "toy", ["dog"])
    (tmp_path / "toy/model.onnx").write_bytes(b"cut short")
    assert await load_encoder(str(tmp_path / "toy")) is None
    assert len(caplog.records) == 2
