"""What lesson 5 shows of an arrangement and of the generated Triton is what really runs."""

import numpy as np
import pytest

from helpers import LimitError, diff, load, trace
from warplab.lessons.nt_gemm import arrangements, counts, generated, languages

gemm = load("nt_gemm/ninetoothed_gemm.py")


def test_the_steps_of_lhs_have_the_levels_that_the_lesson_names():
    steps = arrangements.steps(gemm.arrangement, "lhs", arrangements.gemm_shapes(4, 8, 6), 2, 2, 2)
    assert [tensor.levels for _, tensor in steps] == [
        [(4, 6)],
        [(2, 3), (2, 2)],
        [(2, 1), (1, 3), (2, 2)],
        [(2, 4), (1, 3), (2, 2)],
        [(2, 4), (3,), (2, 2)],
    ]
    assert steps[-1][1].share(6)[1].tolist() == [[14, 15], [20, 21]]


def test_the_pictured_shares_are_those_of_the_traced_kernel():
    sizes, program = (20, 40, 24), 4
    pictured = arrangements.arrange(gemm.arrangement, arrangements.gemm_shapes(*sizes), 16, 16, 16)
    with trace() as t:
        gemm.make_kernel(16, 16, 16, 1, 1)(*counts.matrices(*sizes))
    for name, tensor in pictured.items():
        touched = {
            element + step
            for site in t.where(space="global", array=name)
            for request in site.requests_of(block=program)
            for element in request.elements[request.active]
            for step in range(request.width // 2)
        }
        assert touched == set(np.unique(tensor.share(program))) - {-1}


def test_a_matrix_too_large_to_draw_is_refused():
    with pytest.raises(LimitError, match="1,024 elements"):
        arrangements.arrange(gemm.arrangement, arrangements.gemm_shapes(64, 64, 64))


def test_the_tidied_triton_still_multiplies_ragged_matrices(tmp_path):
    file = tmp_path / "tidied.py"
    text = generated.readable_triton(gemm.make_kernel()).text
    file.write_text(f"import triton\nimport triton.language as tl\n\n{text}\n")
    lhs, rhs, output = counts.matrices(70, 90, 100)
    arguments = [part for x in (lhs, output, rhs) for part in (x, *x.shape, *x.stride())]
    with trace():
        load(file).application[(4,)](*arguments)
    assert diff(output, lhs.float() @ rhs.float())
    assert max(map(len, text.splitlines())) <= 100


@pytest.mark.parametrize("name", ["Triton", "TileLang"])
def test_the_other_languages_multiply_ragged_matrices(name, device):
    multiply = languages.contenders()[name].gemm
    lhs, rhs, _ = (matrix.to(device) for matrix in counts.matrices(130, 72, 88))
    assert diff(multiply(lhs, rhs), lhs.float() @ rhs.float())
    with pytest.raises(ValueError, match="shapes"):
        multiply(lhs, lhs)
