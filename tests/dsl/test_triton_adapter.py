"""Plain Triton and NineToothed kernels, on the emulator and the GPU."""

# To NineToothed, assigning to a parameter is a store.
# ruff: noqa: F841

import inspect

import ninetoothed
import ninetoothed.language as ntl
import pytest
import torch
import triton
import triton.language as tl
from ninetoothed import Tensor
from triton.runtime.errors import OutOfResources
from triton.tools.tensor_descriptor import TensorDescriptor

from helpers import CompileError, KernelError, LimitError, NeedsGPU, diff, load, trace
from helpers.course.fingerprints import fingerprint
from helpers.dsl import ninetoothed_adapter
from helpers.dsl.triton_adapter import compiled_by

ninetoothed_adapter.install()


def line_of(function, words):
    lines, first = inspect.getsourcelines(getattr(function, "fn", function))
    return first + next(number for number, line in enumerate(lines) if words in line)


@triton.jit
def scale(y, x, factor, n, TILE: tl.constexpr):
    i = tl.program_id(0) * TILE + tl.arange(0, TILE)
    values = tl.load(x + i, mask=i < n)
    tl.store(y + i, factor * values, mask=i < n)


def scaled(x, kernel=scale, **options):
    y = torch.zeros_like(x)
    load(kernel)[lambda meta: (triton.cdiv(len(x), meta["TILE"]),)](y, x, 2.5, len(x), **options)
    return y


def tuned_scale():
    configs = [triton.Config({"TILE": 128}, num_warps=warps) for warps in (64, 4, 2)]
    return triton.autotune(configs, key=["n"])(scale)


def test_a_kernel_runs_where_its_tensors_are(device):
    x = torch.randn(300, device=device)
    assert diff(scaled(x, TILE=128), 2.5 * x)


def test_a_trace_counts_by_python_line(device):
    x = torch.randn(256, device=device)
    with trace() as t:
        y = scaled(x, TILE=128)
    assert diff(y, 2.5 * x)
    assert t.where(line=line_of(scale, "tl.load"), array="x").global_sectors == 32
    assert t.where(line=line_of(scale, "tl.store"), array="y").global_sectors == 32


def test_a_fault_names_the_python_line():
    x = torch.zeros(100)
    with pytest.raises(KernelError) as caught:
        scale[(1,)](torch.zeros(128), x, 2.0, 128, TILE=128)
    assert (caught.value.kind, caught.value.line) == ("out-of-bounds", line_of(scale, "tl.load"))
    assert "with a `mask`" in str(caught.value)


def test_library_functions_are_charged_to_the_line_that_calls_them():
    @triton.jit
    def total(y, x):
        values = tl.load(x + tl.arange(0, 256))
        result = tl.sum(values)
        tl.store(y, result)

    x, y = torch.arange(256.0), torch.zeros(1)
    with trace() as t:
        total[(1,)](y, x)
    assert y.item() == x.sum()
    assert {site.line for site in t.where(space="shared")} == {line_of(total, "tl.sum")}


def test_every_kind_of_argument_arrives(device):
    @triton.jit
    def echo(y, pair, big, flag, real: tl.float64, nothing, last=7):
        tl.store(y, pair[0] + tl.load(pair[1]))
        tl.store(y + 1, big)
        tl.store(y + 2, tl.where(flag, real, 0))
        tl.store(y + 3, last)

    y = torch.zeros(4, dtype=torch.float64, device=device)
    echo[(1,)](y, (-3, y.new_ones(1)), -(2**40), real=0.1, flag=True, nothing=None)
    assert y.tolist() == [-2, -(2**40), 0.1, 7]


def test_tensor_descriptors_work_as_on_a_card_before_hopper():
    @triton.jit
    def move(to, source):
        to.store([0, 0], source.load([8, 0]))

    x, y = torch.randn(12, 16), torch.ones(8, 16)
    move[(1,)](*(TensorDescriptor.from_tensor(tensor, [8, 16]) for tensor in (y, x)))
    assert torch.equal(y, torch.cat([x[8:], torch.zeros(4, 16)]))


def test_an_empty_grid_does_nothing():
    with trace() as t:
        scaled(torch.zeros(0), TILE=128)
    assert not t.launches


def test_a_grid_that_is_no_tuple_is_explained():
    with pytest.raises(KernelError, match=r"scale\[\(3,\)\]"):
        scale[3](torch.zeros(8), torch.zeros(8), 2.0, 8, TILE=8)


def test_the_emulator_runs_one_candidate_that_fits_and_times_nothing():
    kernel, x = tuned_scale(), torch.randn(300)
    with trace() as t:
        y = scaled(x, kernel)
    assert diff(y, 2.5 * x)
    assert [launch.block for launch in t.launches] == [(128, 1, 1)]
    assert not kernel.cache and not hasattr(kernel, "configs_timings")


def test_tritons_own_timer_refuses_the_emulator():
    with trace(), pytest.raises(NeedsGPU):
        triton.testing.do_bench(lambda: None)


def test_a_block_too_large_is_both_tritons_error_and_ours():
    with pytest.raises(LimitError, match="2,048 threads") as caught:
        scaled(torch.zeros(8), TILE=128, num_warps=64)
    assert isinstance(caught.value, OutOfResources)


def test_tensors_on_two_devices_are_refused():
    with pytest.raises(KernelError, match="y is on cpu, x is on meta"):
        scale[(1,)](torch.zeros(8), torch.zeros(8, device="meta"), 2.0, 8, TILE=8)


def test_a_compile_error_names_the_line_and_the_cause(device):
    with pytest.raises(CompileError, match="power of 2") as caught:
        scaled(torch.zeros(8, device=device), TILE=48)
    assert caught.value.line == line_of(scale, "tl.arange")


@pytest.mark.parametrize(("thing", "words"), [(line_of, "plain function"), (3, "not int")])
def test_load_refuses_what_is_no_kernel(thing, words):
    with pytest.raises(TypeError, match=words):
        load(thing)


def in_tiles(x, y):
    return x.tile((32,)), y.tile((32,))


def in_long_tiles(x, y):
    return x.tile((64,)), y.tile((64,))


def twice(value):
    doubled = 2 * value
    return doubled


def application(x, y):
    first = twice(x)
    y = first + 1


def make(arrangement=in_tiles, apply=application):
    tensors = Tensor(1, name="x"), Tensor(1, name="y")
    return ninetoothed.make(arrangement, apply, tensors, num_warps=1, num_stages=1)


def test_ninetoothed_lines_are_the_applications_even_past_an_inlined_call(device):
    x, y = torch.randn(2, 64, device=device)
    with trace() as t:
        load(make())(x, y)  # the Triton kernels of this module must not get in its way
    assert diff(y, 2 * x + 1)
    assert [(site.array, site.line) for site in t.sites] == [
        ("x", line_of(application, "twice")),
        ("y", line_of(application, "y = first")),
    ]


def test_a_ninetoothed_compile_error_names_the_applications_line():
    def broken(x, y):
        value = x + 1
        y = ntl.no_such_function(value)

    with pytest.raises(CompileError, match="no_such_function") as caught:
        make(apply=broken)(torch.zeros(8), torch.zeros(8))
    assert caught.value.line == line_of(broken, "no_such_function")


def test_an_edited_file_runs_anew_whatever_its_comments_encoding(tmp_path):
    file, y = tmp_path / "fill.py", torch.zeros(1)
    for value in (1, 2):
        text = "import triton\nimport triton.language as tl\n@triton.jit\ndef fill(y):  # 填充\n"
        file.write_bytes(f"{text}    tl.store(y, {value})\n".encode("gbk"))
        load(file).fill[(1,)](y)
        assert y.item() == value


def test_fingerprints_follow_the_functions_under_a_kernel():
    assert fingerprint(tuned_scale()) == fingerprint(scale) == fingerprint(scale.fn)
    assert fingerprint(make()) == fingerprint([in_tiles, application])
    assert fingerprint(make()) != fingerprint(make(in_long_tiles))


@pytest.mark.gpu
@pytest.mark.parametrize("kind", ["triton", "autotuned", "ninetoothed"])
def test_gpu_then_trace_then_gpu(kind):
    kernel = {"triton": lambda: scale, "autotuned": tuned_scale, "ninetoothed": make}[kind]()

    def launch():
        x, y = torch.randn(2, 256, device="cuda")
        if kind == "ninetoothed":
            kernel(x, y)
            assert diff(y, 2 * x + 1)
        else:
            assert diff(scaled(x, kernel, **({"TILE": 128} if kind == "triton" else {})), 2.5 * x)

    first = compiled_by(launch)
    with trace() as t:
        emulated = compiled_by(launch)
    last = compiled_by(launch)
    major, minor = torch.cuda.get_device_capability()
    assert (first.sm, emulated.sm, last.sm) == (10 * major + minor, 80, 10 * major + minor)
    assert len(t.launches) == 1 and t.global_sectors == 64


FACTOR = 2.5


def test_a_constant_in_an_application_gets_a_mend_that_works(device):
    def application(x, y):
        y = FACTOR * x

    def mended(x, factor, y):
        y = factor * x

    x, y = torch.ones(2, 32, device=device)
    kernel = ninetoothed.make(
        lambda x, y: (x.tile((32,)), y.tile((32,))), application, (Tensor(1), Tensor(1))
    )
    with pytest.raises(
        CompileError, match=r"cannot see `FACTOR`. Write 2.5 here.*Tensor\(0\)"
    ) as e:
        kernel(x, y)
    assert e.value.line == line_of(application, "FACTOR")
    tensors = (Tensor(1), Tensor(0), Tensor(1))
    ninetoothed.make(lambda x, f, y: (x.tile((32,)), f, y.tile((32,))), mended, tensors)(x, 2.5, y)
    assert torch.equal(y, 2.5 * x)


def test_triton_interpret_set_late_goes_to_the_emulator(device, monkeypatch):
    monkeypatch.setenv("TRITON_INTERPRET", "1")

    @triton.jit
    def fill(y):
        tl.store(y + tl.arange(0, 16), 1.0)

    room = torch.zeros(64, device=device)
    with pytest.raises(KernelError) as caught:
        fill[(1,)](room[:10])
    assert caught.value.kind == "out-of-bounds"
    assert not room[10:].any()


def test_the_interpreters_switch_never_lets_the_emulator_be_timed(monkeypatch):
    monkeypatch.setenv("TRITON_INTERPRET", "1")
    monkeypatch.setattr("helpers.dsl.triton_adapter.gpu_for", lambda _: 0)
    monkeypatch.setattr("helpers.timing.turns.is_timing", lambda: True)
    with pytest.raises(NeedsGPU, match="would time the emulator"):
        scaled(torch.ones(8))
