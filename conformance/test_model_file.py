"""The bytes of a model, spelt out."""

from hashlib import sha256
from math import nan

from .harness.by_hand import fit


def test_a_model_is_one_sealed_line_of_json_with_infinity_as_a_string(backend, tmp_path):
    body = (
        b'{"format":"bonsai","version":1,'
        b'"objective":{"name":"mse","huber_delta":1.0,"quantile_alpha":[0.5],"tweedie_power":1.5,'
        b'"classes":[],"n_targets":1},'
        b'"columns":[{"name":"f0","precision":"float64","kind":"number","categories":[]}],'
        b'"base_scores":[4.0],'
        b'"trees":[{"rate":0.1,"outputs":[0],"sets":[],'
        b'"threshold":["inf",0.0,0.0],"gain":[32.0,0.0,0.0],'
        b'"value":[[0.0,-4.0,4.0]],"hessian":[2.0,1.0,1.0],"cover":[2,1,1],"feature":[0,-1,-1],'
        b'"left":[1,-1,-1],"right":[2,-1,-1],"category_set":[-1,-1,-1],'
        b'"missing_left":[false,false,false]}]'
    )
    content = body + b',"sha256":"%s"}' % sha256(body).hexdigest().encode()
    model = fit(backend, [1, nan], [0, 8], learning_rate=0.1).model
    assert model.to_bytes() == content
    model.save(str(tmp_path / "model.json"))
    assert (tmp_path / "model.json").read_bytes() == content
