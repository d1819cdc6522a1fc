"""The benchmarks are not run here, but they must cover what is bundled."""

import data_set
import dgcnn
import interpreters
import kernels
import tasks
import textbook_interpreters
from helpers import bundled


def test_every_interpreter_has_a_row():
    timed = {case.partition(":")[0] for case in interpreters.CASES}
    assert bundled("interpreter").keys() <= timed | tasks.CASES.keys() | set(data_set.CASES)
    assert {name.replace("-", "_") for name in tasks.CASES} <= vars(tasks).keys()
    assert {name.replace("-", "_") for name in timed} <= vars(textbook_interpreters).keys()


def test_every_kernel_has_a_row():
    linear = {(dgcnn.BASE | case)["kernel"] for case in dgcnn.SPEED_CASES.values()}
    assert bundled("kernel").keys() <= linear | set(kernels.KERNELS)
