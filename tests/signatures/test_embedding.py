import hashlib

import numpy as np
import pytest

from dedrift.config import MaterialitySettings
from dedrift.signatures.embedding import hash_vectors

GATE = MaterialitySettings().distance
SENTENCE = (
    "You can return any unused item within {} days of delivery for a full refund, "
    "as long as it is still in its original box and you have the receipt."
)


def distance(a, b, embed=hash_vectors):
    u, v = embed([a, b]).astype(float)
    return 1 - u @ v / np.linalg.norm(u) / np.linalg.norm(v)


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("30", "45"),
        ("5", "-5"),
        ("$30", "€30"),
        ('{"city": "Paris"}', '{"city": "Lyon"}'),
        ("We are open from Monday to Friday.", "We are open from Monday to Saturday."),
        ("Yes, you can return it within a month.", "Yes, you can not return it within a month."),
        ("Paris is larger than Lyon.", "Lyon is larger than Paris."),
        ("您的订单已经发货", "您的订单已经取消"),
        ("Заказ отправлен", "Заказ отменён"),
        ("", "OK"),
    ],
)
def test_a_changed_answer_is_distant(a, b):
    assert distance(a, b) > 1.5 * GATE


def test_any_changed_number_in_a_sentence_is_past_the_gate():
    others = [days for days in range(1000) if days != 30]
    assert min(distance(SENTENCE.format(30), SENTENCE.format(days)) for days in others) > GATE


def test_case_spacing_and_punctuation_do_not_count():
    assert distance("Yes, it’s **café** time.", "yes it's\ncafe\u0301  time") == pytest.approx(0)


def test_shared_wording_is_nearer_than_none():
    assert distance("您的订单已经发货", "您的订单今天已经发货") < 0.5
    assert distance("您的订单已经发货", "蓝色杯子还有库存") > 0.7


def test_a_vector_does_not_depend_on_its_batch():
    texts = ["", "\0", "-", *(f"{n} word{n % 7} -" for n in range(300))]
    vectors = hash_vectors(texts)
    assert vectors.any(axis=1).all()
    np.testing.assert_array_equal(vectors, [hash_vectors([text])[0] for text in texts])


def test_vectors_are_the_same_on_every_machine():
    """If this must change, so must EMBEDDER_VERSION."""
    vectors = hash_vectors(["", SENTENCE.format(30), "Größe 中文 🙂 \ud800"])
    assert hashlib.sha256(vectors.tobytes()).hexdigest()[:16] == "0a087e9c99653f98"


def test_the_sentence_model_reads_meaning():
    pytest.importorskip("fastembed", reason="the onnx extra is not installed")
    from dedrift.project.sentence_model import SentenceModel

    model = SentenceModel("Xenova/all-MiniLM-L6-v2")
    refund = "Your refund is on its way."
    assert distance(refund, "We have sent your money back.", model) < 0.5
    assert distance(refund, "The blue mug is in stock.", model) > 0.7
    vectors = model([refund, "", "\ud800", "long " * 50_000])
    assert vectors.dtype == np.int8
    assert vectors.any(axis=1).all()
    np.testing.assert_array_equal(vectors[0], model([refund])[0])
