"""Reword the library's messages in terms of the command line."""

import re

_PHRASES = {
    r"Check that units and preprocessing agree \(.*?\)": "Check that the units agree",
    r"see result\.diagnostics": "see --diagnostics",
    r"Convert it to numbers, or to a categorical type if they are codes": "Make them plain "
    "numbers or, if they are codes, name the column in --categorical",
    r"Fit with control= the arm": "Give as --control the arm",
    r"Cut it into bands, for example by=.*": "Cut it into bands in the file.",
    r"With nested=True": "With --nested",
    r"pass clusters to both fit and estimate, or to neither": "pass both --cluster and "
    "--target-cluster, or neither",
    r"pass it as clusters": "pass it as --cluster",
    r", leave treatment out": ", leave --treatment out of 'sktransport transport'",
    r", or (splits that spread each arm over the folds|fit again without it)": "",
    r" \(n_samples=\d+\)|n_samples=": "",
    r"^(by|treatment)\b": r"--\1",
    r"\bestimand='(\w+)'": r"--estimand \1",
    r"\b(arms|inference)='(\w+)'": r"--\1 \2",
    r"\bcv=(\d+)( folds)?": r"--folds \1",
    r"\bcv\b": "--folds",
    r"\bcontrol=": "--control ",
    r"\bn_repeats\b": "--repeats",
    r"\bmax_weight\b": "--max-weight",
    r"\btreatment_probability\b": "--treatment-probability",
    r"\b\w+_learner\b": "--library",
    r"^sample_weight\b": "The column of weights",
    r"^X_target\b": "The target",
    r"\bX_target\b": "the target",
    r" of X\b": "",
    r"\boutcome y\b": "outcome",
    r"^y\b": "The outcome",
    r"\bof y\b": "of the outcome",
}
# Quoted text is the user's own labels, which are passed over unless a phrase takes them in.
_QUOTED = r"(?<!\w)'[^']*'|\"[^\"]*\""
_ANY = re.compile("|".join([*_PHRASES, _QUOTED]))


def reword(message: str) -> str:
    """Name options and files where a message names Python arguments."""

    def translate(match: re.Match[str]) -> str:
        for phrase, replacement in _PHRASES.items():
            if found := re.compile(phrase).match(message, match.start()):
                return found.expand(replacement)
        return match[0]

    return _ANY.sub(translate, message)
