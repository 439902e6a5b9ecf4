"""Equal bits for any number of jobs rest on one thread for linear algebra."""

import json
import subprocess
import sys

import numpy as np
import pytest

# In a process of its own, where the only BLAS is NumPy's.
PROGRAM = """
import json, numpy
from threadpoolctl import threadpool_info, threadpool_limits
with threadpool_limits(2), threadpool_limits(1):
    print(json.dumps([pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]))
"""


def test_the_thread_limit_reaches_the_blas_of_numpy():
    if np.show_config("dicts")["Build Dependencies"]["blas"]["name"] == "accelerate":
        pytest.skip("threadpoolctl cannot limit Apple's Accelerate")
    assert json.loads(subprocess.check_output([sys.executable, "-c", PROGRAM])) == [1]
