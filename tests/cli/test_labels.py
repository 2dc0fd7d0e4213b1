import pytest

SEX = {0: "female", 1: "male"}


def stata(frame, path, **labels):
    frame.to_stata(path, value_labels=labels, write_index=False)


@pytest.mark.parametrize("options", ["", "--folds 3 --repeats 1"])
def test_labels_change_no_figure(cli, study, options):
    study = study.assign(sex=study.id % 3, arm=study.arm * (1 + study.id % 2))
    study.to_csv("s.csv")
    stata(study, "s.dta", sex={0: "z", 1: "a", 2: "m"}, arm={0: "none", 1: "low", 2: "high"})
    plain = cli.json(f"tmle s.csv --categorical sex {options}")
    labelled = cli.json(f"tmle s.dta {options}")
    assert labelled["arms"] == ["none", "low", "high"]
    assert list(labelled["quantities"].values()) == list(plain["quantities"].values())
    assert "read as categories" in cli.run(f"tmle s.dta {options}").stderr


@pytest.mark.parametrize("options", ["--control drug --event dead", "--control 1 --event 2"])
def test_control_and_event_take_a_label_or_a_code(cli, study, expected, options):
    study["y"] = 1 + (study.id % 3 == 0)
    stata(study, "s.dta", arm={0: "placebo", 1: "drug"}, y={1: "alive", 2: "dead"})
    assert cli.figures(f"tmle s.dta {options}") == expected(study.assign(y=study.y - 1), control=1)


def test_a_label_that_is_another_levels_code_is_not_guessed(cli, study, expected):
    stata(study.assign(arm=study.arm + 1), "s.dta", arm={1: "0", 2: "1"})
    assert "ambiguous" in cli.refusal("tmle s.dta --control 1")
    assert cli.figures("tmle s.dta --control 0") == expected(study)
    assert cli.figures("tmle s.dta --control", "1 (code 2)") == expected(study, control=1)


@pytest.mark.parametrize("options", ["", "--categorical sex"])
@pytest.mark.parametrize("codes", [(0, 1), (1, 0), (2, 1), (7, 8)])
def test_a_target_is_matched_by_its_labels(cli, study, target, expected, codes, options):
    stata(study, "s.dta", sex=SEX)
    coded = target.assign(sex=target.sex.map(dict(enumerate(codes))))
    stata(coded, "t.dta", sex=dict(zip(codes, ("Female", "Male"), strict=True)))
    assert cli.figures(f"transport s.dta t.dta {options}") == expected(study, target)


def test_labels_in_one_file_match_text_in_the_other(cli, study, target, expected):
    for name, frame in (("s", study), ("t", target)):
        stata(frame, f"{name}.dta", sex=SEX)
        frame.assign(sex=frame.sex.map(SEX)).to_csv(f"{name}.csv")
    assert cli.figures("transport s.dta t.csv") == expected(study, target)
    assert cli.figures("transport s.csv t.dta") == expected(study, target)


def test_labels_that_disagree_are_refused_unless_ignored(cli, study, target, expected):
    stata(study, "s.dta", sex=SEX)
    stata(target, "t.dta", sex={0: "M", 1: "F"})
    assert "coded differently" in cli.refusal("transport s.dta t.dta")
    assert cli.figures("transport s.dta t.dta --ignore-labels") == expected(study, target)


def test_a_label_that_the_study_lacks_is_not_read_as_a_number(cli, study, target):
    stata(study, "s.dta", sex=SEX)
    stata(target.assign(sex=2 - target.sex), "t.dta", sex={1: "male", 2: "F"})
    assert "'F' has no certain match" in cli.refusal("transport s.dta t.dta")


def test_bare_codes_are_noted_if_they_fit_the_labels_and_refused_if_not(cli, study, target):
    stata(study, "s.dta", sex=SEX)
    target.to_csv("t.csv")
    assert "taken to mean the same" in cli.run("transport s.dta t.csv").stderr
    target.assign(sex=target.sex + 1).to_csv("t.csv")
    assert "coded differently" in cli.refusal("transport s.dta t.csv")


def test_a_label_can_be_declared_missing(cli, study, expected):
    stata(study.assign(y=study.y.mask(study.id < 4, 99)), "s.dta", y={99: "refused"})
    assert "99 = 'refused'" in cli.run("tmle s.dta").stderr
    assert cli.figures("tmle s.dta --na refused") == expected(
        study.assign(y=study.y.mask(study.id < 4))
    )
