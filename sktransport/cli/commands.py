"""The commands ``tmle`` and ``transport``."""

from dataclasses import fields
from pathlib import Path
from typing import Any

import click

import sktransport
from sktransport import AIPW, IPTW, IPTWRA, TMLE, GFormula
from sktransport._messages import InputError, arg
from sktransport.cli.files import DataFile, note
from sktransport.cli.options import ESTIMAND, FILE, TRANSPORT, layout, shared
from sktransport.cli.output import check_report, explaining, progress, write_result
from sktransport.cli.roles import Roles

_OBSERVATIONAL = {kind.__name__.lower(): kind for kind in (TMLE, AIPW, GFormula, IPTW, IPTWRA)}
_TRANSPORT = {
    name.lower(): getattr(sktransport, f"Transport{name}")
    for name in ("DR", "TMLE", "Imputation", "Weighting")
}
_PARAMETERS = {name for kind in _TRANSPORT.values() for name in kind().get_params()} - {"control"}


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(sktransport.__version__, prog_name="sktransport")
def program() -> None:
    """Estimate a treatment's effect from a data file, or transport a study to a target.

    Files may be delimited text, Stata, SPSS, SAS, Excel or Parquet; the extension says which.
    """


@program.command(params=[*shared(*_OBSERVATIONAL, needs_arms=True), ESTIMAND])
@click.argument("file", type=FILE)
@explaining()
def tmle(file: Path, **options: Any) -> None:
    """Estimate a treatment's effect in observational data.

    \b
    sktransport tmle births.dta --outcome weight --treatment smoked --covariates age,married
    """  # noqa: D301
    roles, model = _prepare(_OBSERVATIONAL, options, file)
    study, weights = roles.open(file, **layout(options))
    (X,), (clusters,) = roles.read_covariates(study), roles.read_clusters(study)
    _fit(model, roles, study, X, clusters, weights)
    write_result(model.estimate(estimand=options["estimand"], by=roles.by), roles.title, options)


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
    modelled, known = options["not_randomised"], options["treatment_probability"] is not None
    if modelled + known > (roles.treatment is not None):
        raise InputError(
            "--not-randomised and --treatment-probability each need --treatment, and only one of "
            "them can hold."
        )
    if modelled:
        model.set_params(propensity_learner=model.missingness_learner)
    study, weights = roles.open(study_path, **layout(options))
    target, target_weights = roles.open(target_path, target=True, **layout(options, target=True))
    if study_path.samefile(target_path) and study.source.sheet == target.source.sheet:
        if nested or (options["sheet"] and not options["target_sheet"]):
            raise InputError(
                "STUDY and TARGET are the same rows. Name two files, or pass --target-sheet."
            )
        note("STUDY and TARGET are the same rows, but the interval takes them for two samples.")
    X, X_target = roles.read_covariates(study, target)
    clusters, target_clusters = roles.read_clusters(study, target, nested=nested)
    _fit(model, roles, study, X, clusters, weights)
    progress(f"Estimating in the {len(X_target):,} rows of {target_path}")
    result = model.estimate(
        X_target, sample_weight=target_weights, clusters=target_clusters, nested=nested, by=roles.by
    )
    write_result(result, f"{roles.title}, transported", options)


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
    return roles, model.set_params(**given)


def _fit(model: Any, roles: Roles, study: DataFile, X: Any, clusters: Any, weights: Any) -> None:
    (treatment, control), y = roles.read_treatment(study), roles.read_outcome(study)
    event, censored = roles.read_status(study)
    progress(f"Fitting {type(model).__name__} to the {len(X):,} rows of {study.source.path}")
    model.set_params(control=control, censored=censored)
    model.fit(X, y, treatment, clusters, event=event, sample_weight=weights)
