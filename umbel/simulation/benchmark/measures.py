"""What a benchmark records of each run."""

from typing import Literal

Measure = Literal[
    "accuracy_at_sites",
    "accuracy_full_graph",
    "macro_f1_at_sites",
    "macro_f1_full_graph",
    "calibration_error_at_sites",
    "calibration_error_full_graph",
    "validation_accuracy",
    "seconds",
    "traffic",
    "upload_bytes",
    "rounds",
]
