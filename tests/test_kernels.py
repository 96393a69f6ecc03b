"""The quicker convolution and pool, against torch's own."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from gazeprobe.maps.hardware import reduced_precision
from gazeprobe.maps.kernels import Convolution, neighbourhood_maximum


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@given(
    st.integers(1, 3),
    st.integers(1, 7),
    st.integers(1, 2),
    st.integers(0, 3),
    st.lists(st.integers(7, 12), min_size=2, max_size=2),
)
def test_a_convolution_gives_torchs_for_inputs_of_changing_size(dtype, channels, kernel, stride, padding, widths):
    if dtype == torch.bfloat16 and not reduced_precision(torch.device("cpu")):
        pytest.skip("this processor has no bf16")
    conv = nn.Conv3d(channels, 4, (3, 3, kernel), (1, 2, stride), (1, 1, padding)).requires_grad_(False)
    conv.weight.data = conv.weight.to(dtype).float()
    quick = Convolution(conv, conv.weight.to(dtype), conv.bias)
    for batch, width in enumerate(widths, 1):
        video = torch.randn(batch, channels, 4, 6, width).to(dtype).float()
        tolerance = 1e-5 if dtype == torch.float32 else 0.01
        torch.testing.assert_close(quick(video).float(), conv(video), atol=tolerance, rtol=tolerance)


@given(st.lists(st.integers(1, 5), min_size=5, max_size=5))
def test_the_pool_gives_torchs(shape):
    features = torch.randn(shape)
    wanted = nn.functional.max_pool3d(nn.functional.pad(features, [1] * 6, value=-torch.inf), 3, 1)
    assert torch.equal(neighbourhood_maximum(features), wanted)
