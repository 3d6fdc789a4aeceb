import gzip
import io
import os
import pickle
from collections import OrderedDict, defaultdict

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from signloom.corpus.importers.pickles import read_pickle
from signloom.errors import SignloomError

MATRIX = torch.arange(24.0).reshape(4, 6)
TENSORS = [
    *(MATRIX, MATRIX.T, MATRIX[1:, ::2], MATRIX[:0], torch.tensor(2.5), MATRIX[0].expand(3, 6)),
    *(MATRIX.half(), MATRIX.bfloat16()[1:], MATRIX.double(), MATRIX.long(), MATRIX > 3),
    torch.nn.Parameter(MATRIX),
]
ARRAYS = [
    *(MATRIX.numpy(), MATRIX.numpy().T, MATRIX.numpy()[:, ::2], MATRIX.numpy().astype(">f8")),
    np.arange(24).reshape(2, 3, 4).transpose(1, 0, 2),
    *(np.zeros((0, 3)), np.array(["猫", "dog"]), np.array(["a", 1], object)),
]


def torch_saved(content, **options):
    torch.save(content, file := io.BytesIO(), **options)
    return file.getvalue()


WAYS_TO_SAVE = {
    **{f"protocol {n}": lambda content, n=n: pickle.dumps(content, n) for n in (2, 3, 4, 5)},
    "gzip": lambda content: gzip.compress(pickle.dumps(content)),
    "torch zip": torch_saved,
    "torch stream": lambda content: torch_saved(content, _use_new_zipfile_serialization=False),
}


class Call:
    def __init__(self, *reduced):
        self.reduced = reduced

    def __reduce__(self):
        return self.reduced


def read(folder, data):
    (folder / "clips.pkl").write_bytes(data)
    return read_pickle(folder / "clips.pkl")


@pytest.mark.parametrize("way", WAYS_TO_SAVE)
def test_arrays_tensors_and_containers_come_back(tmp_path, way):
    plain = [OrderedDict(a=(1, None)), defaultdict(list, b=[{2}]), np.int64(3), np.str_("ü"), b"x"]
    tensors, arrays, others = read(tmp_path, WAYS_TO_SAVE[way]([TENSORS, ARRAYS, plain]))
    assert others == plain
    for found, saved in zip(tensors + arrays, TENSORS + ARRAYS, strict=True):
        assert (found.shape, found.tolist()) == (tuple(saved.shape), saved.tolist())


@pytest.mark.parametrize("way", WAYS_TO_SAVE)
@pytest.mark.parametrize("place", ["outside", "array", "storage"])
def test_any_other_object_is_refused_by_name_and_nothing_runs(tmp_path, way, place):
    call = Call(os.mkdir, (str(tmp_path / "ran"),))
    content = {
        "outside": call,
        "array": np.array([call], object),
        "storage": Call(torch.storage._load_from_bytes, (WAYS_TO_SAVE["torch stream"](call),)),
    }[place]
    with pytest.raises(SignloomError, match=r"asks for \w+\.mkdir, and is refused"):
        read(tmp_path, WAYS_TO_SAVE[way]([{"sign": content}]))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("offset", "shape", "steps"),
    [(20, (2, 6), (6, 1)), (0, (2,), (-1,)), (-1, (2,), (1,)), (0, (10**6, 10**6), (0, 0))],
)
def test_a_tensor_cannot_reach_past_its_data(tmp_path, offset, shape, steps):
    rebuild, (storage, *_) = MATRIX.__reduce_ex__(4)
    with pytest.raises(SignloomError, match="damaged"):
        read(tmp_path, pickle.dumps(Call(rebuild, (storage, offset, shape, steps, False, {}))))


@given(st.sampled_from(list(WAYS_TO_SAVE)), st.floats(0, 1, exclude_max=True))
def test_a_download_that_stopped_is_named(tmp_path_factory, way, share):
    data = WAYS_TO_SAVE[way]([MATRIX, MATRIX.numpy()])
    with pytest.raises(SignloomError, match=r"clips\.pkl is (cut short|damaged)"):
        read(tmp_path_factory.mktemp("cut"), data[: int(share * len(data))])
