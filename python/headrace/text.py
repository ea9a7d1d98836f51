"""Tokenizers, and the ops of TensorFlow Text that go with them."""

from headrace._framework import unsupported as _unsupported
from headrace._ops.text.interfaces import (
    Detokenizer as Detokenizer,
    Splitter as Splitter,
    SplitterWithOffsets as SplitterWithOffsets,
    TokenizerWithOffsets as TokenizerWithOffsets,
)
from headrace._ops.text.masking import (
    FirstNItemSelector as FirstNItemSelector,
    ItemSelector as ItemSelector,
    LastNItemSelector as LastNItemSelector,
    MaskValuesChooser as MaskValuesChooser,
    RandomItemSelector as RandomItemSelector,
    mask_language_model as mask_language_model,
)
from headrace._ops.text.segments import (
    RoundRobinTrimmer as RoundRobinTrimmer,
    ShrinkLongestTrimmer as ShrinkLongestTrimmer,
    Trimmer as Trimmer,
    WaterfallTrimmer as WaterfallTrimmer,
    combine_segments as combine_segments,
    concatenate_segments as concatenate_segments,
    pad_along_dimension as pad_along_dimension,
    pad_model_inputs as pad_model_inputs,
)
from headrace._ops.text.sentencepiece import (
    FastSentencepieceTokenizer as FastSentencepieceTokenizer,
    SentencepieceTokenizer as SentencepieceTokenizer,
)
from headrace._ops.text.tokenizer import Tokenizer as Tokenizer
from headrace._ops.text.words import (
    BasicTokenizer as BasicTokenizer,
    BertTokenizer as BertTokenizer,
    FastWordpieceTokenizer as FastWordpieceTokenizer,
    RegexSplitter as RegexSplitter,
    WhitespaceTokenizer as WhitespaceTokenizer,
    WordpieceTokenizer as WordpieceTokenizer,
    case_fold_utf8 as case_fold_utf8,
    normalize_utf8 as normalize_utf8,
    regex_split as regex_split,
    regex_split_with_offsets as regex_split_with_offsets,
)

_unsupported.explain_missing_names(__name__)
