"""What a benchmark records of each run."""

from typing import Literal

Measure = Literal[
    "accuracy_at_sites",
    "accuracy_full_graph",
    "macro_f1_at_sites",
    "macro_f1_full_graph",
    "calibration_error_at_sites",
    "calibration_error_full_graph",
    "auc_at_sites",
    "auc_full_graph",
    "average_precision_at_sites",
    "average_precision_full_graph",
    "validation_accuracy",
    "validation_auc",
    "seconds",
    "traffic",
    "upload_bytes",
    "rounds",
]
