"""The algorithms, the store and the use cases of fcluster. Programs import `fcluster` instead."""

import os

from fcluster_core.runtime.limits import configure_threads

# ONNX Runtime reads this when it is imported. Without it, it keeps a device id in the user's home
# and reports to Microsoft. Every way into fcluster imports this package first.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
# Otherwise torch compiles some CUDA kernels at their first use, which needs a C compiler.
os.environ.setdefault("TORCH_DISABLE_NATIVE_JIT", "1")
configure_threads()
