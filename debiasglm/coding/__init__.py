"""From the draw to the coders and back."""

from debiasglm.coding.agreement import coder_agreement
from debiasglm.coding.merging import merge_labels
from debiasglm.coding.sheets import coding_sheet

__all__ = ["coder_agreement", "coding_sheet", "merge_labels"]
