"""The commands ``tmle``, ``transport`` and ``indirect``."""

from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import click

import sktransport
from sktransport import AIPW, IPTW, IPTWRA, TMLE, GFormula, kaplan_meier
from sktransport._messages import InputError, arg
from sktransport.cli import labels
from sktransport.cli.figures import Figures
from sktransport.cli.files import DataFile, note
from sktransport.cli.indirect import Question, table_for
from sktransport.cli.options import FILE, INDIRECT, OBSERVATIONAL, TRANSPORT, layout, shared
from sktransport.cli.output import check_report, explaining, progress, write_result
from sktransport.cli.roles import Roles
from sktransport.cli.variables import Variable

_OBSERVATIONAL = {kind.__name__.lower(): kind for kind in (TMLE, AIPW, GFormula, IPTW, IPTWRA)}
_TRANSPORT = {
    name.lower(): getattr(sktransport, f"Transport{name}")
    for name in ("DR", "TMLE", "Imputation", "Weighting")
}
_INDIRECT = {
    "dr": _TRANSPORT["dr"],
    "stc": _TRANSPORT["imputation"],
    "maic": _TRANSPORT["weighting"],
}
_PARAMETERS = {name for kind in _TRANSPORT.values() for name in kind().get_params()} - {"control"}


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(sktransport.__version__, prog_name="sktransport")
def program() -> None:
    """Estimate a treatment's effect from a data file, or carry it to another population.

    Files may be delimited text, Stata, SPSS, SAS, Excel or Parquet; the extension says which.
    """


@program.command(params=[*shared(*_OBSERVATIONAL, needs_arms=True), *OBSERVATIONAL])
@click.argument("file", type=FILE)
@explaining()
def tmle(file: Path, **options: Any) -> None:
    """Estimate a treatment's effect in observational data, or in a trial.

    \b
    sktransport tmle births.dta --outcome weight --treatment smoked --covariates age,married
    """  # noqa: D301
    roles, model = _prepare(_OBSERVATIONAL, options, file)
    study, weights = roles.open(file, **layout(options))
    (X,), (design,) = roles.read_covariates(study), roles.read_designs(study)
    _fit(model, roles, study, X, design, weights)
    result = model.estimate(estimand=options["estimand"], restrict=options["restrict"], by=roles.by)
    write_result(result, roles.title, options)


@program.command(params=[*shared(*_TRANSPORT, needs_arms=False), *TRANSPORT])
@click.argument("study_path", type=FILE, metavar="STUDY")
@click.argument("target_path", type=FILE, metavar="TARGET")
@explaining()
def transport(study_path: Path, target_path: Path, nested: bool, **options: Any) -> None:
    """Carry a study's effect, or its mean, over to a target population.

    TARGET needs only the covariates. It is read with the same options as STUDY, apart from
    --skip-footer, unless it is given its own.

    \b
    sktransport transport trial.csv registry.csv --outcome y --treatment arm --covariates age,sex
    """  # noqa: D301
    roles, model = _prepare(_TRANSPORT, options, study_path, target_path)
    study, weights = roles.open(study_path, **layout(options))
    target, target_weights = roles.open(target_path, target=True, **layout(options, target=True))
    if study_path.samefile(target_path) and study.source.sheet == target.source.sheet:
        if nested or (options["sheet"] and not options["target_sheet"]):
            raise InputError(
                "STUDY and TARGET are the same rows. Name two files, or pass --target-sheet."
            )
        note("STUDY and TARGET are the same rows, but the interval takes them for two samples.")
    X, X_target = roles.read_covariates(study, target)
    design, target_design = roles.read_designs(study, target, nested=nested)
    _fit(model, roles, study, X, design, weights)
    progress(f"Estimating in the {len(X_target):,} rows of {target_path}")
    whom = {"nested": nested, "restrict": options["restrict"], "by": roles.by}
    result = model.estimate(X_target, sample_weight=target_weights, **target_design, **whom)
    write_result(result, f"{roles.title}, transported", options)


@program.command(params=[*shared(*_INDIRECT, needs_arms=False), *INDIRECT])
@click.argument("study_path", type=FILE, metavar="STUDY")
@click.argument("figures_path", type=FILE, metavar="FIGURES")
@explaining()
def indirect(study_path: Path, figures_path: Path, comparator: Path | None, **options: Any) -> None:
    """Compare a study's treatment with that of a published trial, in that trial's population.

    FIGURES is a TOML file of its baseline table and result. Leave out [control] for an unanchored
    comparison.

    \b
    n = 300
    means = { age = 50.3 }
    sds = { age = 3.1 }
    proportions = { sex = { male = 0.23 } }
    treatment = { name = "drug C", events = 21, n = 150 }
    control = { name = "placebo", events = 125, n = 150 }

    \b
    sktransport indirect trial.csv paper.toml --outcome y --treatment arm --control placebo
    """  # noqa: D301
    figures = Figures.read(figures_path)
    options["covariates"] = tuple(dict.fromkeys((*figures.covariates, *options["covariates"])))
    options["categorical"] += tuple(figures.by_level)
    inputs = filter(None, [study_path, figures_path, comparator])
    roles, model = _prepare(_INDIRECT, options, *inputs)
    if "density_ratio_learner" in model.get_params():  # --library has no part in matching
        model.set_params(density_ratio_learner="glm")
    curves = None if comparator is None else _read_curves(comparator, roles, options)
    question = Question(figures, roles, options["measure"], options["horizon"], curves)
    study, weights = roles.open(study_path, **layout(options))
    (X,), (design,) = roles.read_covariates(study), roles.read_designs(study)
    table, arm = table_for(figures, study), options["arm"]
    if arm is not None:
        if roles.treatment is None:
            raise InputError("--arm names an arm, so it needs --treatment.")
        arm = labels.find_level(Variable.read(study, roles.treatment, "codes"), arm, "--arm")
    _fit(model, roles, study, X, design, weights)
    progress(f"Estimating in the population of {figures_path}")
    result = model.estimate(table)
    title = f"{roles.title}, compared with {figures_path.stem}"
    write_result(result, title, options, question.answer(result, arm))


def _read_curves(path: Path, roles: Roles, options: dict[str, Any]) -> Any:
    """Read a comparator's rows, whose times and status are named and coded as the study's."""
    if roles.time is None:
        raise InputError("--comparator has times to an event, so it needs --time.")
    if options["method"] != "maic":
        raise InputError("--comparator needs weighted rows for Cox's model. Pass --method maic.")
    others: Any = dict.fromkeys(["treatment", "control", "weights", "cluster", "strata"])
    roles = replace(roles, covariates=(), categorical=(), **others)
    file, _ = roles.open(path, **layout(options | {"skip_footer": None, "sheet": None}))
    event, censored = roles.read_status(file)
    return kaplan_meier(roles.read_outcome(file), event, censored=censored)


def _prepare(methods: dict[str, Any], options: dict[str, Any], *inputs: Path) -> tuple[Roles, Any]:
    """Check the options, and make the estimator. What is left out keeps the library's default."""
    roles = Roles(**{f.name: options[f.name] for f in fields(Roles) if f.name in options})
    if options["horizon"] is not None and roles.time is None:
        raise InputError("--horizon is for a time to an event, so it needs --time.")
    if options["report"] is not None:
        check_report(options["report"], *inputs)
    model = methods[options["method"]](verbose=False if options["quiet"] else None)
    defaults = model.get_params()
    given = {name: options[name] for name in _PARAMETERS if options.get(name) is not None}
    if unused := given.keys() - defaults.keys():
        method = options["method"]
        raise InputError(f"{arg(min(unused))} has no part in --method {method}. Leave it out.")
    if given.get("max_weight") == "none":
        given["max_weight"] = None
    for name, default in defaults.items():
        if name.endswith("_learner") and default is not None:
            given[name] = options["library"] or default
    modelled = options.get("not_randomised", False)
    if options.get("randomised"):
        given.setdefault("treatment_probability", "observed")
    if modelled + ("treatment_probability" in given) > (roles.treatment is not None):
        raise InputError(
            "--not-randomised and --treatment-probability each need --treatment, and only one of "
            "them can hold."
        )
    if "propensity_learner" in defaults and (modelled or "treatment_probability" in given):
        given["propensity_learner"] = given["missingness_learner"] if modelled else None
    return roles, model.set_params(**given)


def _fit(model: Any, roles: Roles, study: DataFile, X: Any, design: Any, weights: Any) -> None:
    (treatment, control), y = roles.read_treatment(study), roles.read_outcome(study)
    event, censored = roles.read_status(study)
    progress(f"Fitting {type(model).__name__} to the {len(X):,} rows of {study.source.path}")
    model.set_params(control=control, censored=censored)
    model.fit(X, y, treatment, **design, event=event, sample_weight=weights)
