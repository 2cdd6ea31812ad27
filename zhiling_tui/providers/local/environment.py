"""What the model's processes inherit: only what they need, so that no provider's key reaches them."""

import os

_COMMON = ("PATH", "HOME", "LANG", "LC_", "TMPDIR", "XDG_", "PYTHON", "LD_", "DYLD_")
DOWNLOADING = ("HF_", "HUGGINGFACE_", "SSL_", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY")
SERVING = ("GGML_", "OMP_", "CUDA_", "HIP_", "HSA_", "ROCR_", "VK_")


def inherited(prefixes: tuple[str, ...]) -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name.upper().startswith(_COMMON + prefixes)}
